/* random_reads SEED DIR PATH...: a checker that looks at a few parts of those files, each in a way
 * of its own, and prints all that it learns. What it has learnt can change where it looks next. */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "util/file.h"
#include "util/hash.h"

enum { LOOKS = 3, PAGE = 4096, PAGES = 10 };

typedef struct {
    const char *path;
    off_t offset; /* of a page */
} Place;

/* The times that its own changes set are different in each run. */
static bool has_changed;

static int64_t checksum(const void *bytes, ssize_t length)
{
    return length < 0 ? -1 : (int64_t)(uint32_t)hash_bytes(bytes, (size_t)length);
}

static int64_t describe(int result, const struct stat *status)
{
    const int64_t fields[] = {status->st_mode,
                              (int64_t)status->st_nlink,
                              status->st_size,
                              status->st_blocks,
                              has_changed ? 0 : status->st_mtim.tv_nsec,
                              has_changed ? 0 : status->st_ctim.tv_nsec};
    return result ?: checksum(fields, sizeof fields);
}

static int64_t read_with(Place place, int flags, size_t length)
{
    static _Alignas(PAGE) char bytes[3 * PAGE];
    g_auto(Fd) file = open(place.path, flags);
    return file < 0 ? -1 : checksum(bytes, pread(file, bytes, length, place.offset));
}

static int64_t by_read(Place place)
{
    return read_with(place, O_RDONLY, 100);
}

static int64_t by_long_read(Place place)
{
    return read_with(place, O_RDONLY, 2 * PAGE + 1);
}

static int64_t by_direct_read(Place place)
{
    return read_with(place, O_RDONLY | O_DIRECT, (size_t)2 * PAGE);
}

static int64_t by_mapping(Place place)
{
    g_auto(Fd) file = open(place.path, O_RDONLY);
    void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, place.offset);
    /* Past the end of the file, where a load would raise a signal, this fails. */
    return page == MAP_FAILED || madvise(page, PAGE, MADV_POPULATE_READ) != 0
               ? -1
               : checksum(page, PAGE);
}

static int64_t by_sendfile(Place place)
{
    char bytes[PAGE];
    g_auto(Fd) file = open(place.path, O_RDONLY);
    g_auto(Fd) copy = memfd_create("copy", 0);
    return sendfile(copy, file, &place.offset, sizeof bytes) < 0
               ? -1
               : checksum(bytes, pread(copy, bytes, sizeof bytes, 0));
}

static int64_t by_seek_to_end(Place place)
{
    g_auto(Fd) file = open(place.path, O_RDONLY | O_NOFOLLOW);
    return lseek(file, 0, SEEK_END);
}

static int64_t by_seek_to_hole(Place place)
{
    g_auto(Fd) file = open(place.path, O_RDONLY);
    return lseek(file, place.offset, SEEK_HOLE);
}

static int64_t by_access(Place place)
{
    return access(place.path, X_OK) == 0 ? 0 : errno;
}

static int64_t by_stat(Place place)
{
    struct stat status = {0};
    return describe(lstat(place.path, &status), &status);
}

static int64_t by_fstat(Place place)
{
    struct stat status = {0};
    g_auto(Fd) file = open(place.path, O_RDONLY);
    return describe(fstat(file, &status), &status);
}

static int64_t by_cached_stat(Place place)
{
    struct statx status = {0};
    if (strcmp(place.path, ".") == 0 || access(place.path, F_OK) != 0 ||
        statx(AT_FDCWD, place.path, AT_STATX_DONT_SYNC, STATX_MTIME, &status) != 0)
        return -1;
    return has_changed ? 0 : status.stx_mtime.tv_nsec;
}

static int64_t by_stat_of_parent_first(Place place)
{
    g_autofree char *parent = g_path_get_dirname(place.path);
    const int64_t first = by_stat((Place){.path = parent});
    return first + by_access(place);
}

static int64_t by_listing(Place place)
{
    char entries[PAGE] = "";
    g_auto(Fd) directory = open(place.path, O_RDONLY | O_DIRECTORY);
    const ssize_t length = getdents64(directory, entries, sizeof entries);
    int64_t sum = 0;
    for (ssize_t at = 0; at < length;) {
        struct dirent64 entry;
        memcpy(&entry, entries + at, offsetof(struct dirent64, d_name));
        const char *name = entries + at + offsetof(struct dirent64, d_name);
        sum += checksum(name, (ssize_t)strlen(name)) + entry.d_type;
        at += entry.d_reclen;
    }
    return sum;
}

static int64_t by_readlink(Place place)
{
    char target[PAGE];
    return checksum(target, readlink(place.path, target, sizeof target));
}

static int64_t by_xattr(Place place)
{
    char value[PAGE];
    return checksum(value, getxattr(place.path, "user.a", value, sizeof value));
}

static int64_t by_append(Place place)
{
    has_changed = true;
    g_auto(Fd) file = open(place.path, O_WRONLY | O_APPEND);
    return write(file, "x", 1) < 0 ? -1 : lseek(file, 0, SEEK_CUR);
}

static int64_t by_rewriting(Place place)
{
    has_changed = true;
    g_auto(Fd) file = open(place.path, O_RDWR | O_TRUNC);
    return pwrite(file, "x", 1, place.offset + PAGE) < 0 ? -1 : by_fstat(place) + by_read(place);
}

static int64_t by_truncation(Place place)
{
    has_changed = true;
    g_auto(Fd) file = open(place.path, O_RDWR);
    return ftruncate(file, place.offset + 50) != 0 || ftruncate(file, place.offset + PAGE) != 0
               ? -1
               : by_long_read(place);
}

static int64_t by_removal(Place place)
{
    has_changed = true;
    return remove(place.path) == 0 ? 0 : errno;
}

int main(int count, char **words)
{
    static int64_t (*const ways[])(Place) = {
        by_read,      by_long_read,   by_direct_read,  by_mapping,
        by_sendfile,  by_seek_to_end, by_seek_to_hole, by_access,
        by_stat,      by_fstat,       by_cached_stat,  by_stat_of_parent_first,
        by_listing,   by_readlink,    by_xattr,        by_append,
        by_rewriting, by_truncation,  by_removal};
    if (count < 4 || chdir(words[2]) != 0)
        errx(2, "usage: random_reads SEED DIR PATH...");
    const guint32 seed = (guint32)strtoul(words[1], NULL, 10);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int64_t learnt = 0;
    for (guint look = 0; look < LOOKS; look++) {
        /* Seeds in a row use every way. */
        const guint way = (seed * LOOKS + look) % G_N_ELEMENTS(ways);
        const Place place = {.path = words[g_rand_int_range(random, 3, count)],
                             .offset = (g_rand_int_range(random, 0, PAGES) + (learnt & 1)) * PAGE};
        learnt = ways[way](place);
        printf("way %u, %s at %ld: %" PRId64 "\n", way, place.path, (long)place.offset, learnt);
    }
    return access("absent", F_OK) == 0;
}
