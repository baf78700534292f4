/* The real directories that a recording covers: those that were named, and those that links lead
 * to. */
#pragma once

#include "fs/fuse/fs.h"

typedef struct {
    char *path; /* resolved */
    char *link; /* the path in the tree of the link that brought it in, or that leads there; may be
                   NULL */
    Fd real;    /* locked */
    dev_t device;
    Ino root;
    Fs *fs;
} Directory;

/* Of Directory. */
GArray *directories_new(void);
bool directories_add(GArray *directories, const char *as_typed, GError **error);
/* NULL if the resolved path lies in none. */
const Directory *directories_find(const GArray *directories, const char *path);

/* Copies them into the trace, and with them each directory that a link leads to, if it can be
 * recorded. One that holds `trace_path`, which may be NULL, cannot. */
bool directories_import(GArray *directories, Backend *backend, const char *trace_path,
                        GError **error);

/* The absolute path of an inode of the tree; NULL if it has none. */
char *directories_locate(const GArray *directories, const Tree *tree, Ino ino);
