/* Real files, held against the inodes of the trees. */
#include <fcntl.h>

#include "fs/writeback/phases.h"
#include "trace/disk/xattrs.h"
#include "util/clock.h"

static uint32_t unlocked_mode(uint32_t mode)
{
    return mode | (S_ISDIR(mode) ? S_IRWXU : S_IRUSR | S_IWUSR);
}

Real real_find(WriteBack *job, const Entry *entry, Fd dir, const char *name)
{
    Real real = {.dir = dir};
    g_strlcpy(real.name, name, sizeof real.name);
    if (dir < 0)
        return real;
    real.exists = statx(dir, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS,
                        &real.status) == 0;
    expect(job, real.exists || errno == ENOENT, entry);
    real.is_mount = entry->ino != job->volume && real.status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    uint32_t locked;
    if (real.exists && staging_recall_mode(job, real.status.stx_ino, &locked) &&
        real.status.stx_mode == unlocked_mode(locked))
        real.status.stx_mode = (uint16_t)locked;
    return real;
}

bool real_is_directory(const Real *real)
{
    return real->exists && !real->is_mount && S_ISDIR(real->status.stx_mode);
}

bool real_is_same_file(const Real *a, const Real *b)
{
    return a->exists && b->exists && !a->is_mount && !b->is_mount &&
           a->status.stx_ino == b->status.stx_ino &&
           a->status.stx_dev_major == b->status.stx_dev_major &&
           a->status.stx_dev_minor == b->status.stx_dev_minor;
}

bool real_is_ours(const Real *real)
{
    return geteuid() == 0 || real->status.stx_uid == geteuid();
}

void real_unlock(WriteBack *job, const Entry *entry, const Real *real, int access)
{
    if (faccessat(real->dir, real->name, access, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0 ||
        errno != EACCES || !real_is_ours(real))
        return;
    staging_note_mode(job, entry, real);
    if (!job->error)
        expect(job,
               fchmodat(real->dir, real->name, unlocked_mode(real->status.stx_mode) & ALLPERMS,
                        0) == 0,
               entry);
}

void real_relock(WriteBack *job, const Entry *entry, const Real *real)
{
    uint32_t locked;
    struct stat now;
    if (real->exists && staging_recall_mode(job, real->status.stx_ino, &locked) &&
        fstatat(real->dir, real->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
        now.st_ino == real->status.stx_ino && now.st_mode == unlocked_mode(locked))
        expect(job, fchmodat(real->dir, real->name, locked & ALLPERMS, 0) == 0, entry);
}

void real_keep_mode(const WriteBack *job, const Entry *entry, const Real *real)
{
    const bool has_set_mode = !entry->old || entry->old->mode != entry->new->mode;
    if (!job->error && has_set_mode && entry->new->mode == unlocked_mode(entry->new->mode))
        staging_forget_mode(job, real->status.stx_ino);
}

Fd real_enter(WriteBack *job, const Entry *entry, const Real *real)
{
    if (!real_is_directory(real))
        return -1;
    const bool changes =
        !entry->old || inode_compare(entry->old, entry->new) &
                           (DIFFERS_IN_ENTRIES | DIFFERS_IN_LINKS | DIFFERS_IN_XATTRS);
    real_unlock(job, entry, real, changes ? R_OK | W_OK | X_OK : X_OK);
    const Fd fd = openat(real->dir, real->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    expect(job, fd >= 0, entry);
    return fd;
}

static bool is_mixture(const uint8_t *real, const uint8_t *a, const uint8_t *b, size_t length)
{
    if (memcmp(real, a, length) == 0 || memcmp(real, b, length) == 0)
        return true;
    for (size_t i = 0; i < length; i++)
        if (real[i] != a[i] && real[i] != b[i])
            return false;
    return true;
}

/* Where, from `at` on, the file or one of the inodes has anything but a hole. */
static uint64_t skip_holes(Fd fd, const Inode *a, const Inode *b, Range rest)
{
    const off_t data = lseek(fd, (off_t)rest.from, SEEK_DATA);
    if (data >= 0 || errno != ENXIO)
        rest.to = MIN(rest.to, MAX(rest.from, (uint64_t)MAX(data, 0)));
    const Inode *inodes[] = {a, b};
    for (size_t i = 0; i < G_N_ELEMENTS(inodes) && !range_is_empty(rest); i++) {
        const Span span = extents_span(inodes[i]->content, rest);
        rest.to = rest.from + (span.bytes ? 0 : span.length);
    }
    return rest.to;
}

/* Whether each byte is that of one inode or of the other. What cannot be read is not. */
static bool file_is_between(Fd fd, uint64_t size, const Inode *a, const Inode *b)
{
    enum { CHUNK = 64 << 10 };
    g_autofree uint8_t *buffers = g_malloc(3 * CHUNK);
    for (uint64_t at = 0; (at = skip_holes(fd, a, b, (Range){at, size})) < size;
         at += MIN((uint64_t)CHUNK, size - at)) {
        const Range chunk = {at, MIN(at + CHUNK, size)};
        if (pread(fd, buffers, chunk.to - at, (off_t)at) != (ssize_t)(chunk.to - at) ||
            !is_mixture(buffers, extents_view(a->content, chunk, buffers + CHUNK),
                        extents_view(b->content, chunk, buffers + 2 * CHUNK), chunk.to - at))
            return false;
    }
    return true;
}

static bool has_content_between(WriteBack *job, const Entry *entry, const Real *real,
                                const Inode *a, const Inode *b)
{
    const uint64_t size = real->status.stx_size;
    if (!real->exists || real->is_mount || (real->status.stx_mode & S_IFMT) != (a->mode & S_IFMT))
        return false;
    if (S_ISLNK(a->mode)) {
        g_autofree char *wanted = inode_text(a);
        char target[PATH_MAX];
        return readlinkat(real->dir, real->name, target, sizeof target) == (ssize_t)a->size &&
               memcmp(target, wanted, a->size) == 0;
    }
    if (!S_ISREG(a->mode))
        return true;
    if (size < MIN(a->size, b->size) || size > MAX(a->size, b->size))
        return false;
    real_unlock(job, entry, real, R_OK);
    g_auto(Fd) fd = file_open_unnoticed(real->dir, real->name, 0);
    real_relock(job, entry, real);
    return fd >= 0 && file_is_between(fd, size, a, b);
}

bool real_has_content(WriteBack *job, const Entry *entry, const Real *real, const Inode *inode)
{
    return has_content_between(job, entry, real, inode, inode);
}

static int64_t mtime_of(const Real *real)
{
    return time_from_timespec(
        (struct timespec){real->status.stx_mtime.tv_sec, real->status.stx_mtime.tv_nsec});
}

/* Its attributes, as an inode's. False if they cannot be read. */
static bool read_attributes(WriteBack *job, const Entry *entry, const Real *real, RealXattrs *found)
{
    real_unlock(job, entry, real, R_OK);
    const bool ok = real_xattrs_read(found, real->dir, real->name);
    if (!S_ISDIR(real->status.stx_mode)) /* its walk does that */
        real_relock(job, entry, real);
    found->holder.mode = real->status.stx_mode;
    found->holder.uid = real->status.stx_uid;
    found->holder.gid = real->status.stx_gid;
    return ok;
}

bool real_equals(WriteBack *job, const Entry *entry, const Real *real, const Inode *inode)
{
    g_auto(RealXattrs) found = {0};
    return real->exists && mtime_of(real) == inode->mtime &&
           real_has_content(job, entry, real, inode) && read_attributes(job, entry, real, &found) &&
           !(inode_compare(&found.holder, inode) & DIFFERS_IN_ATTRIBUTES);
}

/* Half way through, our own write or change of owner may have cleared the set-id bits. */
static bool is_mode_between(const WriteBack *job, uint32_t mode, const Inode *old, const Inode *new)
{
    const uint32_t compared = job->is_resumed ? ACCESSPERMS : ALLPERMS;
    return old->mode == new->mode || !((mode ^ old->mode) & compared) ||
           !((mode ^ new->mode) & compared);
}

static bool has_attributes_between(WriteBack *job, const Entry *entry, const Real *real)
{
    const Inode *old = entry->old, *new = entry->new;
    if (!(inode_compare(old, new) & DIFFERS_IN_ATTRIBUTES))
        return true;
    g_auto(RealXattrs) found;
    if (!read_attributes(job, entry, real, &found))
        return false;
    const Inode *now = &found.holder;
    g_autoptr(GPtrArray) changed = xattrs_diff(old, new);
    for (guint i = 0; i < changed->len; i++) {
        const char *name = changed->pdata[i];
        const Xattr *xattr = inode_xattr(now, name);
        if (!xattrs_are_equal(xattr, inode_xattr(old, name)) &&
            !xattrs_are_equal(xattr, inode_xattr(new, name)))
            return false;
    }
    return is_mode_between(job, now->mode, old, new) &&
           !(inode_compare(old, new) & inode_compare(now, old) & inode_compare(now, new) &
             DIFFERS_IN_OWNER);
}

static bool grants_edit(const Entry *entry, const Real *real)
{
    const InodeDifference difference = inode_compare(entry->old, entry->new);
    const bool needs_access =
        difference & (DIFFERS_IN_CONTENT | DIFFERS_IN_ALLOCATION | DIFFERS_IN_XATTRS);
    return real_is_ours(real) ||
           (!(difference & (DIFFERS_IN_MODE | DIFFERS_IN_OWNER)) &&
            (!needs_access || faccessat(real->dir, real->name, W_OK, AT_EACCESS) == 0));
}

bool real_may_be_edited(WriteBack *job, const Entry *entry, const Real *real)
{
    const bool has_content = job->is_resumed
                                 ? has_content_between(job, entry, real, entry->old, entry->new)
                                 : real_has_content(job, entry, real, entry->old);
    return has_content && grants_edit(entry, real) && has_attributes_between(job, entry, real);
}
