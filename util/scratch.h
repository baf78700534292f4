/* A temporary directory that goes when its owner does. */
#pragma once

#include "util/file.h"

typedef struct {
    char *path;
    Fd fd; /* locked, which tells a directory in use from one that a killed powercut left */
} Scratch;

/* In `parent`, or for NULL in the temporary directory. Clears what killed runs left there. */
Scratch *scratch_new(const char *parent, GError **error);
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Makes a directory inside, and returns its path. */
char *scratch_subdirectory(const Scratch *scratch, const char *name, GError **error);
