#include "crashgen/sandbox/shadow.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>

static bool copy_link(Fd real, Fd shadow, const char *name)
{
    char target[PATH_MAX] = "";
    return readlinkat(real, name, target, sizeof target - 1) >= 0 &&
           symlinkat(target, shadow, name) == 0;
}

static bool show_entry(Fd real, Fd shadow, const char *name, ShadowContent content)
{
    /* It may be the root of a filesystem that nobody is serving. */
    struct statx status;
    if (statx(real, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_TYPE,
              &status) != 0)
        return true; /* gone since, or out of this user's reach as it is */
    if (S_ISLNK(status.stx_mode))
        return copy_link(real, shadow, name);
    const bool is_directory = S_ISDIR(status.stx_mode);
    if (!is_directory && content == SHADOW_DIRECTORIES)
        return true;
    g_auto(Fd) tree =
        open_tree(real, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_NO_AUTOMOUNT);
    if (tree < 0)
        return errno == ENOENT;
    if ((is_directory ? mkdirat(shadow, name, 0) : mknodat(shadow, name, S_IFREG, 0)) != 0)
        return false;
    return move_mount(tree, "", shadow, name, MOVE_MOUNT_F_EMPTY_PATH) == 0 || errno == ENOENT;
}

static Fd new_tmpfs(void)
{
    g_auto(Fd) context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

bool shadow_directory(const char *path, ShadowContent content)
{
    /* Where the user cannot enter, there is nothing to keep in sight. */
    const bool is_closed = access(path, X_OK) != 0 && errno == EACCES;
    g_auto(Fd) real = is_closed ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!is_closed && real < 0)
        return false;
    g_autoptr(GPtrArray) names = is_closed ? g_ptr_array_new() : file_list(real);
    if (!names)
        return false;
    g_auto(Fd) shadow = new_tmpfs();
    if (shadow < 0 || move_mount(shadow, "", AT_FDCWD, path,
                                 MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) != 0)
        return false;
    for (guint i = 0; i < names->len; i++)
        if (!show_entry(real, shadow, names->pdata[i], content))
            return false;
    /* A path starts at the process's root, below whatever has been mounted on that. */
    return strcmp(path, "/") != 0 || (fchdir(shadow) == 0 && chroot(".") == 0);
}
