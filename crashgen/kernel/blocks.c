#include "crashgen/kernel/blocks.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "trace/disk/export.h"
#include "trace/disk/replay.h"

/* In each filesystem: where the trace's tree is, and a file beside it. */
#define SUBJECT_NAME "subject"
#define BYSTANDER_NAME "bystander"

/* Format 1 does not say which zeros of the starting tree were holes. In a file up to this size they
 * are taken as written, as in a WAL segment: a write there then needs no new block. */
enum { LARGEST_FILLED = 1 << 30 };

static bool is_filled(const Inode *inode)
{
    return inode->name_count && S_ISREG(inode->mode) && inode->size <= LARGEST_FILLED;
}

static bool fill_holes(const Tree *tree, Fd subject)
{
    static const uint8_t zeros[64 << 10];
    MAP_EACH (Inode, inode, tree->inodes) {
        g_autofree char *path = is_filled(inode.item) ? tree_path(tree, (Ino)inode.key) : NULL;
        g_auto(Fd) fd = path ? openat(subject, path, O_WRONLY | O_CLOEXEC) : -1;
        for (uint64_t at = 0; path && at < inode.item->size;) {
            const Span span = extents_span(inode.item->content,
                                           (Range){at, MIN(at + sizeof zeros, inode.item->size)});
            if (!span.bytes && !file_write_at(fd, zeros, span.length, at))
                return false;
            at += span.length;
        }
    }
    return syncfs(subject) == 0;
}

/* It is sparse, so there is no need to be exact. */
static uint64_t image_size(const Trace *trace)
{
    enum { BASE = 512 << 20, PER_INODE = 32 << 10, ROUNDING = 1 << 20 };
    uint64_t data = 0;
    MAP_EACH (Inode, inode, trace_start(trace)->inodes)
        data += trace->version == 1 && is_filled(inode.item) ? inode.item->size : 0;
    for (Seq seq = trace->first; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        data += op_class(op) == OP_CLASS_CONTENT && op_has_range(op) ? op->length + BLOCK_BYTES : 0;
    }
    return (BASE + 3 * data + (uint64_t)trace->last_ino * PER_INODE) / ROUNDING * ROUNDING;
}

char *image_name(guint volume)
{
    return g_strdup_printf("image%u", volume);
}

static char *image_path(const char *directory, guint volume)
{
    g_autofree char *name = image_name(volume);
    return g_build_filename(directory, name, NULL);
}

static Fd open_image(const char *directory, guint volume)
{
    g_autofree char *path = image_path(directory, volume);
    return open(path, O_RDWR | O_CLOEXEC);
}

static Fd open_subject(Fd root)
{
    return openat(root, SUBJECT_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool images_mount(MountedImages *images, const VolumeOptions *volume, Fd image, GError **error)
{
    const Fd root = volume_mount(volume, image, error);
    if (root < 0)
        return false;
    images->roots[images->count] = root;
    images->subjects[images->count++] = open_subject(root);
    return true;
}

void images_unmount(MountedImages *images)
{
    for (; images->count; images->count--) {
        fd_close(&images->subjects[images->count - 1]);
        fd_close(&images->roots[images->count - 1]);
    }
}

static bool prepare_image(const char *directory, const VolumeOptions *volume, const Trace *trace,
                          guint index, GError **error)
{
    g_autofree char *path = image_path(directory, index);
    if (!volume_format(volume, path, image_size(trace), error))
        return false;
    g_auto(Fd) image = open_image(directory, index);
    g_auto(Fd) root = volume_mount(volume, image, error);
    if (root < 0)
        return false;
    if (mkdirat(root, SUBJECT_NAME, S_IRWXU) != 0 || mknodat(root, BYSTANDER_NAME, S_IFREG, 0) != 0)
        return fail_errno(error, "cannot write in the %s image", volume->type);
    g_auto(Fd) subject = open_subject(root);
    return tree_export(trace_start(trace), g_array_index(trace->volumes, TraceVolume, index).root,
                       subject, "the image", error) &&
           (trace->version > 1 || fill_holes(trace_start(trace), subject) ||
            fail_errno(error, "cannot write in the %s image", volume->type));
}

typedef struct {
    const char *directory;
    const VolumeOptions *volume;
    const Trace *trace;
    const Background *background;
    const MountedImages *images;
    Replay *replay;
    GRand *random;
} Replayer;

/* Of one recently written file, or one block of it. */
static void write_back(const Replayer *replayer, Seq now)
{
    enum { RECENT = 8 };
    const Seq first = MAX(1, now - RECENT);
    const Op *op = trace_op(replayer->trace, g_rand_int_range(replayer->random, first, now + 1));
    g_auto(Fd) fd = replay_open(replayer->replay, op->ino, O_RDONLY);
    const bool is_one_block = op->kind == OP_WRITE && g_rand_boolean(replayer->random);
    const uint64_t offset =
        is_one_block ? op->offset + g_rand_int(replayer->random) % op->length : 0;
    sync_file_range(fd, (off_t)offset, is_one_block,
                    SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
}

/* Of the volume that the operation was in. */
static Fd root_at(const Replayer *replayer, Seq now)
{
    const Trace *trace = replayer->trace;
    return replayer->images->roots[trace_volume_index(trace, trace_op(trace, now)->volume)];
}

/* On ext4 and xfs this commits the journal. On btrfs it writes out the log of earlier syncs. */
static void sync_bystander(const Replayer *replayer, Seq now)
{
    g_auto(Fd) fd = openat(root_at(replayer, now), BYSTANDER_NAME, O_RDONLY | O_CLOEXEC);
    if (fchmod(fd, (mode_t)now & ACCESSPERMS) == 0)
        fsync(fd);
}

static void commit_journal(const Replayer *replayer, Seq now)
{
    uint64_t transaction;
    if (ioctl(root_at(replayer, now), BTRFS_IOC_START_SYNC, &transaction) == 0)
        ioctl(root_at(replayer, now), BTRFS_IOC_WAIT_SYNC, &transaction);
    else
        sync_bystander(replayer, now);
}

static void act_by_chance(const Replayer *replayer, Seq now)
{
    static void (*const acts[])(const Replayer *, Seq) = {write_back, write_back, commit_journal,
                                                          commit_journal, sync_bystander};
    while (now >= replayer->background->first &&
           g_rand_double(replayer->random) < replayer->background->chance)
        acts[g_rand_int_range(replayer->random, 0, G_N_ELEMENTS(acts))](replayer, now);
}

/* A program's files are in memory before it works on them. On ext4 that matters: an inode that is
 * read from disk counts as changed in the running transaction, so its first fsync commits that. */
static void load_inodes(const Trace *trace, const MountedImages *images)
{
    const Tree *tree = trace_start(trace);
    MAP_EACH (Inode, inode, tree->inodes) {
        g_autofree char *path = tree_path(tree, (Ino)inode.key);
        const Ino volume = inode.item->volume;
        if (path)
            fstatat(images->subjects[trace_volume_index(trace, volume)],
                    path_in_volume(tree, volume, path), &(struct stat){0}, AT_SYMLINK_NOFOLLOW);
    }
}

static bool sync_images(const MountedImages *images)
{
    for (guint i = 0; i < images->count; i++)
        if (syncfs(images->roots[i]) != 0)
            return false;
    return true;
}

static bool replay_on_image(const void *context, const void *background, GError **error)
{
    Replayer own = *(const Replayer *)context, *replayer = &own;
    replayer->background = background;
    g_autofree char *path = g_build_filename(replayer->directory, ACKS_NAME, NULL);
    g_auto(Fd) acks = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    g_auto(MountedImages) images = {0};
    replayer->images = &images;
    while (images.count < replayer->trace->volumes->len) {
        g_auto(Fd) image = open_image(replayer->directory, images.count);
        if (!images_mount(&images, replayer->volume, image, error))
            return false;
    }
    load_inodes(replayer->trace, &images);
    g_autoptr(Replay) replay = replayer->replay = replay_new(replayer->trace, images.subjects);
    g_autoptr(GRand) random = replayer->random = g_rand_new_with_seed(replayer->background->seed);
    bool ok = dprintf(acks, "0\n") > 0;
    for (Seq seq = 1; ok && seq <= replayer->background->last; seq++) {
        if (seq == replayer->background->commit_before)
            sync_images(&images);
        /* A change may be on the disk before its call returns, but a sync promises only then. */
        const bool is_sync = op_is_sync(trace_op(replayer->trace, seq));
        ok = is_sync || dprintf(acks, "%d\n", seq) > 0;
        if (!replay_op(replay, seq, error))
            return false;
        ok = ok && (!is_sync || dprintf(acks, "%d\n", seq) > 0);
        act_by_chance(replayer, seq);
    }
    /* This stands for the writeback that comes in the end. The unmount is of no interest. */
    return (ok && sync_images(&images) && dprintf(acks, "-1\n") > 0) ||
           fail_errno(error, "cannot replay the trace");
}

/* The arguments are the directory, the type of filesystem and its mount options. */
static int serve_replays(char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(BUILTIN_INPUT_FD, false, &error);
    g_autoptr(GBytes) file = mapped ? g_mapped_file_get_bytes(mapped) : NULL;
    g_autoptr(Trace) trace = file ? trace_parse(file, NULL, &error) : NULL;
    if (!trace) {
        note("%s", error->message);
        return 1;
    }
    const VolumeOptions volume = {.type = arguments[1], .mount_options = arguments[2]};
    const Replayer replayer = {.directory = arguments[0], .volume = &volume, .trace = trace};
    return builtin_serve(replay_on_image, &replayer, sizeof(Background));
}
HELPER(replay_helper, "replayer", serve_replays);

Builtin *blocks_prepare(const char *directory, const VolumeOptions *volume, const Trace *trace,
                        GError **error)
{
    g_auto(Fd) copy = file_open_scratch(error);
    if (copy < 0)
        return NULL;
    size_t size;
    const void *bytes = g_bytes_get_data(trace->file, &size);
    if (!file_write_at(copy, bytes, size, 0)) {
        error_set(error, errno, "cannot copy the trace to %s", g_get_tmp_dir());
        return NULL;
    }
    const char *arguments[] = {directory, volume->type, volume->mount_options ?: "", NULL};
    g_autoptr(Builtin) replayer = builtin_start(&replay_helper, arguments, copy, error);
    for (guint i = 0; replayer && i < trace->volumes->len; i++)
        if (!prepare_image(directory, volume, trace, i, error))
            return NULL;
    return g_steal_pointer(&replayer);
}

Trace *blocks_record(Builtin *replayer, const char *directory, const Background *background,
                     GError **error)
{
    return builtin_record(replayer, directory, background, sizeof *background, error);
}
