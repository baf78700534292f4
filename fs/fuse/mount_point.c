/* The place where the filesystem is to be mounted, and what may stand in the way. */
#include <fcntl.h>
#include <sys/vfs.h>

#include "fs/fuse/fs.h"
#include "util/mounts.h"

char *fs_explain_unavailable(void)
{
    g_auto(Fd) device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return NULL;
    return g_strdup_printf("cannot open /dev/fuse: %s. %s", g_strerror(errno),
                           errno == EACCES ? "Let this user open it: sudo chmod 666 /dev/fuse"
                                           : "Run `sudo modprobe fuse`; start a container with "
                                             "--device /dev/fuse --cap-add SYS_ADMIN");
}

bool fs_is_mounted(const char *directory)
{
    g_auto(Mount) mount = mount_holding(directory);
    return g_strcmp0(mount.path, directory) == 0 && strcmp(mount.type, "fuse.powercut") == 0;
}

void fs_clear_dead_mount(const char *directory)
{
    struct statfs unused;
    if (statfs(directory, &unused) != 0 && (errno == ENOTCONN || errno == ECONNABORTED) &&
        fs_is_mounted(directory))
        mount_detach(directory);
}

char *fs_resolve_mount_point(const char *directory)
{
    g_autofree char *guess = path_resolve(directory);
    fs_clear_dead_mount(guess);
    return path_resolve(directory);
}
