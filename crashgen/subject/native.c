#include "crashgen/subject/native.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define IMAGE "disk"
#define COPY "/dev/shm/.powercut-copy"

static const uint64_t image_size = (uint64_t)4 << 30; /* it is sparse */

bool native_format(const VolumeOptions *volume, const char *directory, GError **error)
{
    g_autofree char *image = g_build_filename(directory, IMAGE, NULL);
    return volume_format(volume, image, image_size, error);
}

/* Before Linux 6.7, btrfs takes them for one device. */
bool native_allows_many(const VolumeOptions *volume)
{
    return strcmp(volume->type, "btrfs") != 0 ||
           access("/sys/fs/btrfs/features/temp_fsid", F_OK) == 0;
}

bool native_mount(const Subject *subject, const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, IMAGE, NULL);
    g_auto(Fd) image = open(path, O_RDWR | O_CLOEXEC);
    if (image < 0 || unshare(CLONE_NEWNS) != 0 || mkdir(NATIVE_MOUNT_POINT, 0755) != 0)
        return fail_errno(error, "cannot prepare to mount %s", path);
    /* Images of one filesystem are mounted side by side, which xfs refuses by default. */
    g_autofree char *options = g_strconcat(strcmp(subject->filesystem, "xfs") == 0 ? "nouuid," : "",
                                           subject->mount_options, NULL);
    const VolumeOptions volume = {.type = subject->filesystem, .mount_options = options};
    if (!volume_attach(&volume, image, NATIVE_MOUNT_POINT, error))
        return false;
    if (mkdir(NATIVE_DIRECTORY, S_IRWXU) != 0)
        return errno == EEXIST || fail_errno(error, "cannot write in %s", path);
    return chown(NATIVE_DIRECTORY, subject->uid, subject->gid) == 0 ||
           fail_errno(error, "cannot write in %s", path);
}

bool native_cover_with_copy(GError **error)
{
    g_autofree char *complaint = NULL;
    int status;
    if (!g_spawn_command_line_sync("cp -a --reflink=never " NATIVE_DIRECTORY " " COPY, NULL,
                                   &complaint, &status, error))
        return false;
    if (status != 0)
        return fail(error, "cannot copy the data for its dump: %.500s", g_strchomp(complaint));
    return mount(COPY, NATIVE_DIRECTORY, NULL, MS_BIND, NULL) == 0 ||
           fail_errno(error, "cannot mount a copy of the data");
}

void native_uncover(void)
{
    umount2(NATIVE_DIRECTORY, MNT_DETACH);
    file_remove_all(AT_FDCWD, COPY);
}
