#include "util/mounts.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

#include "util/array.h"
#include "util/file.h"

void mount_clear(Mount *mount)
{
    g_free(mount->path);
    g_free(mount->type);
}

/* In the order of mounting. */
static GArray *list_mounts(void)
{
    GArray *mounts = ARRAY_NEW(Mount);
    g_array_set_clear_func(mounts, (GDestroyNotify)mount_clear);
    FILE *table = setmntent("/proc/self/mounts", "re");
    struct mntent entry;
    char strings[3 * PATH_MAX];
    while (table && getmntent_r(table, &entry, strings, sizeof strings))
        ARRAY_PUSH(mounts, Mount, g_strdup(entry.mnt_dir), g_strdup(entry.mnt_type));
    if (table)
        endmntent(table);
    return mounts;
}

Mount mount_holding(const char *path)
{
    g_autoptr(GArray) mounts = list_mounts();
    Mount best = {NULL, NULL};
    ARRAY_EACH (const Mount, mount, mounts)
        if (path_is_within(path, mount->path) &&
            (!best.path || strlen(mount->path) >= strlen(best.path)))
            best = *mount;
    return (Mount){g_strdup(best.path), g_strdup(best.type)};
}

bool mount_is_at(const char *path)
{
    g_auto(Mount) mount = mount_holding(path);
    return g_strcmp0(mount.path, path) == 0;
}

bool mount_detach(const char *path)
{
    char *command[] = {"fusermount3", "-uzq", "--", (char *)path, NULL};
    int status = 0;
    return umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 ||
           (g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
                         NULL) &&
            status == 0);
}

bool mounts_detach_within(const char *directory)
{
    g_autoptr(GArray) mounts = list_mounts();
    bool ok = true;
    for (guint i = mounts->len; i-- > 0;) {
        const char *path = g_array_index(mounts, Mount, i).path;
        if (path_is_within(path, directory))
            ok &= mount_detach(path);
    }
    return ok;
}
