/* The mount table. Paths are resolved. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *path, *type;
} Mount;

/* The mount that `path` lies on. Its fields are NULL if that is not known. */
Mount mount_holding(const char *path);
void mount_clear(Mount *mount);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mount, mount_clear)

bool mount_is_at(const char *path);

/* Without root, only the user's own FUSE mounts can be detached. */
bool mount_detach(const char *path);
/* False if one is left. */
bool mounts_detach_within(const char *directory);
