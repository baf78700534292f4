/* A target file: YAML that describes a subject. docs/targets.md has the keys. */
#pragma once

#include "crashgen/subject/subject.h"

/* A command or a name, with where it stands. Lines are from 1. */
typedef struct {
    char *text;
    guint line;
} Entry;

typedef struct {
    char *path;  /* as typed */
    char *name;  /* without the directory and .yaml */
    char *about; /* its first line, if that is a comment; else NULL */
    Subject *subject;
    guint lines[ROLE_STEP];
    GArray *step_lines; /* of guint */
    GArray *needs;      /* of Entry */
    Entry user;         /* its text may be NULL */
} TargetFile;

/* Finds every mistake that shows without a look at this machine. */
TargetFile *target_file_load(const char *path, GError **error);
void target_file_free(TargetFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetFile, target_file_free)

/* The first program that it needs and that is not on the PATH, or NULL. */
const Entry *target_file_missing(const TargetFile *file);
/* Checks its needs, and settles who runs it. */
bool target_file_resolve(TargetFile *file, GError **error);

/* Sets an error that begins with the path and the line, and returns false. */
bool target_file_blame(const TargetFile *file, guint line, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
