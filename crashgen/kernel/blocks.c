#include "crashgen/kernel/blocks.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "fs/record/recording.h"
#include "trace/disk/export.h"
#include "trace/disk/replay.h"

#define BYSTANDER_NAME "bystander"

/* A trace does not say which zeros of its starting tree were holes. In a file up to this size they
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
        data += is_filled(inode.item) ? inode.item->size : 0;
    for (Seq seq = trace->first; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        data += op->kind == OP_WRITE || op->kind == OP_FALLOCATE ? op->length + 4096 : 0;
    }
    return (BASE + 3 * data + (uint64_t)trace->last_ino * PER_INODE) / ROUNDING * ROUNDING;
}

static Fd mount_image(const char *directory, const VolumeOptions *volume, GError **error)
{
    g_autofree char *path = g_build_filename(directory, IMAGE_NAME, NULL);
    g_auto(Fd) image = open(path, O_RDWR | O_CLOEXEC);
    return volume_mount(volume, image, error);
}

bool blocks_prepare(const char *directory, const VolumeOptions *volume, const Trace *trace,
                    GError **error)
{
    g_autofree char *path = g_build_filename(directory, IMAGE_NAME, NULL);
    g_auto(Fd) root = volume_format(volume, path, image_size(trace), error)
                          ? mount_image(directory, volume, error)
                          : -1;
    if (root < 0)
        return false;
    if (mkdirat(root, SUBJECT_NAME, S_IRWXU) != 0 || mknodat(root, BYSTANDER_NAME, S_IFREG, 0) != 0)
        return fail_errno(error, "cannot write in the %s image", volume->type);
    g_auto(Fd) subject = openat(root, SUBJECT_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return tree_export(NULL, trace_start(trace), subject, "the image", error) &&
           (fill_holes(trace_start(trace), subject) ||
            fail_errno(error, "cannot write in the %s image", volume->type));
}

typedef struct {
    const char *directory;
    const VolumeOptions *volume;
    const Trace *trace;
    const Background *background;
    Fd root;
    Replay *replay;
    GRand *random;
} Rehearsal;

/* Of one recently written file, or one block of it. */
static void write_back(const Rehearsal *rehearsal, Seq now)
{
    enum { RECENT = 8, BLOCK = 4096 };
    const Seq first = MAX(1, now - RECENT);
    const Op *op = trace_op(rehearsal->trace, g_rand_int_range(rehearsal->random, first, now + 1));
    g_auto(Fd) fd = replay_open(rehearsal->replay, op->ino, O_RDONLY);
    const bool is_one_block = op->kind == OP_WRITE && g_rand_boolean(rehearsal->random);
    const uint64_t offset =
        is_one_block ? op->offset + g_rand_int(rehearsal->random) % op->length : 0;
    sync_file_range(fd, (off_t)offset, is_one_block,
                    SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
}

/* On ext4 and xfs this commits the journal. On btrfs it writes out the log of earlier syncs. */
static void sync_bystander(const Rehearsal *rehearsal, Seq now)
{
    g_auto(Fd) fd = openat(rehearsal->root, BYSTANDER_NAME, O_RDONLY | O_CLOEXEC);
    if (fchmod(fd, (mode_t)now & ACCESSPERMS) == 0)
        fsync(fd);
}

static void commit_journal(const Rehearsal *rehearsal, Seq now)
{
    uint64_t transaction;
    if (ioctl(rehearsal->root, BTRFS_IOC_START_SYNC, &transaction) == 0)
        ioctl(rehearsal->root, BTRFS_IOC_WAIT_SYNC, &transaction);
    else
        sync_bystander(rehearsal, now);
}

static void act_by_chance(const Rehearsal *rehearsal, Seq now)
{
    static void (*const acts[])(const Rehearsal *, Seq) = {write_back, write_back, commit_journal,
                                                           commit_journal, sync_bystander};
    while (now >= rehearsal->background->first &&
           g_rand_double(rehearsal->random) < rehearsal->background->chance)
        acts[g_rand_int_range(rehearsal->random, 0, G_N_ELEMENTS(acts))](rehearsal, now);
}

static bool rehearse(void *context, GError **error)
{
    Rehearsal *rehearsal = context;
    g_autofree char *path = g_build_filename(rehearsal->directory, ACKS_NAME, NULL);
    g_auto(Fd) acks = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    g_auto(Fd) root = rehearsal->root = mount_image(rehearsal->directory, rehearsal->volume, error);
    if (root < 0)
        return false;
    g_auto(Fd) subject = openat(root, SUBJECT_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(Replay) replay = rehearsal->replay = replay_new(rehearsal->trace, subject);
    g_autoptr(GRand) random = rehearsal->random = g_rand_new_with_seed(rehearsal->background->seed);
    bool ok = dprintf(acks, "0\n") > 0;
    for (Seq seq = 1; ok && seq <= rehearsal->background->last; seq++) {
        if (seq == rehearsal->background->commit_before)
            syncfs(root);
        /* A change may be on the disk before its call returns, but a sync promises only then. */
        const bool is_sync = op_is_sync(trace_op(rehearsal->trace, seq));
        ok = is_sync || dprintf(acks, "%d\n", seq) > 0;
        if (!replay_op(replay, seq, error))
            return false;
        ok = ok && (!is_sync || dprintf(acks, "%d\n", seq) > 0);
        act_by_chance(rehearsal, seq);
    }
    /* This stands for the writeback that comes in the end. The unmount is of no interest. */
    return (ok && syncfs(root) == 0 && dprintf(acks, "-1\n") > 0) ||
           fail_errno(error, "cannot replay the trace");
}

Trace *blocks_record(const char *directory, const VolumeOptions *volume, const Trace *trace,
                     const Background *background, GError **error)
{
    return record_function(directory, rehearse, &(Rehearsal){directory, volume, trace, background},
                           error);
}
