/* A way to add names to a directory in this mount namespace alone. */
#pragma once

#include "util/file.h"

typedef enum { SHADOW_EVERYTHING, SHADOW_DIRECTORIES } ShadowContent;

/* Mounts a tmpfs on `path`, in which the real entries appear again. False with errno set. */
bool shadow_directory(const char *path, ShadowContent content);
