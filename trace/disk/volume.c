#include "trace/disk/volume.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "trace/tree/tree.h"

typedef struct {
    const char *type, *package;
    const char *mkfs_options; /* what a large disk would get, and nothing left for the background */
} Kind;

static const Kind kinds[] = {
    {"ext4", "e2fsprogs", "-q -F -T default -b 4096 -E lazy_itable_init=0,lazy_journal_init=0"},
    {"xfs", "xfsprogs", "-q -f -s size=4096"},
    {"btrfs", "btrfs-progs", "-q -f"},
};

static const Kind *kind_of(const VolumeOptions *options)
{
    const Kind *kind = kinds;
    while (strcmp(kind->type, options->type) != 0)
        kind++;
    return kind;
}

static char *find_mkfs(const VolumeOptions *options)
{
    g_autofree char *name = g_strconcat("mkfs.", options->type, NULL);
    return g_find_program_in_path(name);
}

bool volume_is_possible(const VolumeOptions *options, GError **error)
{
    const char *type = options->type;
    if (geteuid() != 0)
        return fail(error, "a real %s needs root, to mount a loop device; the model %s needs none",
                    type, type);
    g_autofree char *mkfs = find_mkfs(options);
    if (!mkfs)
        return fail(error,
                    "a real %s needs mkfs.%s, which is not on the PATH: install the package %s",
                    type, type, kind_of(options)->package);
    g_auto(Fd) context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return errno == ENODEV
                   ? fail(error, "this kernel has no %s: try `modprobe %s`", type, type)
                   : fail_errno(error, "a real %s needs the right to mount (CAP_SYS_ADMIN)", type);
    return access("/dev/loop-control", W_OK) == 0 ||
           fail_errno(error, "a real %s needs /dev/loop-control", type);
}

bool volume_format(const VolumeOptions *options, const char *image, uint64_t size, GError **error)
{
    g_auto(Fd) file = open(image, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, (off_t)size) != 0)
        return fail_errno(error, "cannot make %s", image);
    g_autofree char *quoted = g_shell_quote(image);
    g_autofree char *command =
        g_strdup_printf("mkfs.%s %s %s %s", options->type, kind_of(options)->mkfs_options,
                        options->mkfs_options ?: "", quoted);
    g_autofree char *output = NULL, *complaint = NULL;
    int status;
    return g_spawn_command_line_sync(command, &output, &complaint, &status, error) &&
           (status == 0 || fail(error, "`%s` failed: %.500s", command, g_strchomp(complaint)));
}

/* Sets *path to the device's. */
static Fd attach_loop(Fd image, char **path)
{
    enum { RACES = 1000 };
    g_auto(Fd) control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    const struct loop_config config = {
        .fd = (uint32_t)image, .block_size = BLOCK_BYTES, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    for (int attempt = 0; attempt < RACES; attempt++) {
        const int number = ioctl(control, LOOP_CTL_GET_FREE);
        if (number < 0)
            break;
        g_free(*path);
        *path = g_strdup_printf("/dev/loop%d", number);
        Fd device = open(*path, O_RDWR | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0)
            return device;
        fd_close(&device);
        if (errno != EBUSY && errno != ENXIO) /* those mean that somebody else was quicker */
            break;
        g_usleep(100);
    }
    return -1;
}

static bool configure(Fd context, const char *options, GError **error)
{
    g_auto(GStrv) words = g_strsplit(options ?: "", ",", -1);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) pair = g_strsplit(g_strstrip(*word), "=", 2);
        /* These belong to the mount and not the filesystem, and have no bearing on durability. */
        if (!pair[0] || g_str_has_suffix(pair[0], "atime") || strcmp(pair[0], "defaults") == 0)
            continue;
        if (fsconfig(context, pair[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, pair[0], pair[1],
                     0) != 0)
            return fail_errno(
                error,
                "the kernel refuses the mount option '%s' (features such as fast_commit "
                "go in --mkfs-options '-O ...')",
                *word);
    }
    return true;
}

/* A mount that is attached nowhere. */
static Fd make_mount(const VolumeOptions *options, Fd image, GError **error)
{
    g_autofree char *device_path = NULL;
    g_auto(Fd) device = attach_loop(image, &device_path);
    if (device < 0) {
        error_set(error, errno, "cannot set up a loop device");
        return -1;
    }
    g_auto(Fd) context = fsopen(options->type, FSOPEN_CLOEXEC);
    if (!configure(context, options->mount_options, error))
        return -1;
    const bool is_created = fsconfig(context, FSCONFIG_SET_STRING, "source", device_path, 0) == 0 &&
                            fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0;
    const Fd mount = is_created ? fsmount(context, FSMOUNT_CLOEXEC,
                                          MOUNT_ATTR_NOATIME | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
                                : -1;
    if (mount < 0)
        error_set(error, errno, "the kernel cannot mount the %s image (see dmesg)", options->type);
    return mount;
}

Fd volume_mount(const VolumeOptions *options, Fd image, GError **error)
{
    g_auto(Fd) mount = make_mount(options, image, error);
    const Fd root = mount < 0 ? -1 : openat(mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (mount >= 0 && root < 0)
        error_set(error, errno, "cannot open the %s image's root", options->type);
    return root;
}

bool volume_attach(const VolumeOptions *options, Fd image, const char *path, GError **error)
{
    g_auto(Fd) mount = make_mount(options, image, error);
    return mount >= 0 &&
           (move_mount(mount, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) == 0 ||
            fail_errno(error, "cannot mount the %s image on %s", options->type, path));
}
