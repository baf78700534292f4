/* The file that a recording writes. It is for its owner alone, and is locked while it is open. */
#pragma once

#include "fs/record/directories.h"

typedef struct {
    Fd fd;
    char *path;   /* resolved; NULL if it is to have no name */
    char *draft;  /* its name until it is published */
    bool is_ours; /* the user did not ask for it, so it goes unless it is needed */
} TraceFile;

/* At the user's path. It will replace only an empty file, or a trace that nothing depends on. */
bool trace_file_create(TraceFile *file, const char *path, const GArray *directories,
                       GError **error);
/* Where it outlasts a reboot, for `restore`: with the user's state, or failing that in `spare`. */
bool trace_file_create_own(TraceFile *file, const char *spare, const GArray *directories,
                           GError **error);
/* With no name, so that a kill leaves nothing behind. */
bool trace_file_create_nameless(TraceFile *file, const GArray *directories, GError **error);

/* Gives it its name. A crash during the call leaves the old file there, or this one. With
 * `is_relied_on`, its name and all that it holds so far are durable afterwards. */
bool trace_file_publish(TraceFile *file, bool is_relied_on, GError **error);
void trace_file_close(TraceFile *file);
