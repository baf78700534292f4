/* random_calls SEED COUNT DIR: makes seeded system calls in DIR, valid or not, and prints what each
 * returned. Two faithful filesystems print the same. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/hash.h"

enum { HELD = 4, LARGEST = 40000 };

typedef struct {
    GRand *random;
    Fd held[HELD];
    char data[LARGEST];
} Caller;

static int below(const Caller *caller, int bound)
{
    return g_rand_int_range(caller->random, 0, bound);
}

static const char *any_path(const Caller *caller)
{
    static const char *const paths[] = {"a",
                                        "b",
                                        "c",
                                        "d",
                                        "d",
                                        "e",
                                        "d/a",
                                        "d/b",
                                        "d/e",
                                        "d/e/a",
                                        "e/a",
                                        "e/d",
                                        "odd \n\xff name"};
    return paths[below(caller, G_N_ELEMENTS(paths))];
}

static long checksum(const void *bytes, ssize_t length)
{
    return length < 0 ? -1 : (long)(uint32_t)hash_bytes(bytes, (size_t)length);
}

static long describe(int result, const struct stat *status)
{
    const long size = S_ISDIR(status->st_mode) ? 0 : status->st_size;
    return result
               ?: (long)(uint32_t)HASH_OF(status->st_mode, status->st_nlink, status->st_uid,
                                          status->st_gid, (Hash)size);
}

static long list(const char *path)
{
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY);
    g_autoptr(GPtrArray) names = directory < 0 ? NULL : file_list(directory);
    Hash hash = 0;
    for (guint i = 0; names && i < names->len; i++)
        hash = HASH_OF(hash, hash_text(names->pdata[i]));
    return names ? (long)(uint32_t)hash : -1;
}

static long call_by_path(Caller *caller, int call)
{
    static const unsigned rename_flags[] = {0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE};
    const char *path = any_path(caller), *other = any_path(caller);
    const int number = below(caller, LARGEST);
    struct stat status = {0};
    switch (call) {
    case 0:
        return mkdir(path, 0750);
    case 1:
        return rmdir(path);
    case 2:
        return unlink(path);
    case 3:
        return renameat2(AT_FDCWD, path, AT_FDCWD, other, rename_flags[number % 4]);
    case 4:
        return link(path, other);
    case 5:
        return number % 3 ? 0 : symlink(other, path);
    case 6:
        return checksum(caller->data, readlink(path, caller->data, LARGEST));
    case 7:
        return truncate(path, number);
    case 8:
        return chmod(path, 0700 | (number & 07077));
    case 9:
        return geteuid() ? 0 : lchown(path, number % 3, number % 5);
    case 10:
        return describe(lstat(path, &status), &status);
    case 11:
        return utimensat(AT_FDCWD, path, (struct timespec[]){{1, 2}, {number, 7}}, 0) ?: stat(path, &status) ?: status.st_mtime + status.st_mtim.tv_nsec;
    default:
        return list(number % 2 ? path : ".");
    }
}

static long store_through_mapping(Fd fd, size_t offset, int byte)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size == 0)
        return 0;
    const size_t size = (size_t)status.st_size;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return -1;
    bytes[offset % size] = (char)byte;
    return (byte % 2 ? msync(bytes, size, MS_SYNC) : 0) ?: munmap(bytes, size);
}

static long call_by_descriptor(Caller *caller, int call)
{
    static const int open_flags[] = {
        0, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_CREAT | O_TRUNC, O_CREAT | O_APPEND, O_DSYNC};
    static const int modes[] = {0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE};
    Fd *fd = &caller->held[below(caller, HELD)];
    const int offset = below(caller, LARGEST), length = 1 + below(caller, LARGEST / 2);
    struct stat status = {0};
    switch (call) {
    case 0:
    case 1:
        fd_close(fd);
        *fd = open(any_path(caller), O_RDWR | open_flags[offset % G_N_ELEMENTS(open_flags)], 0640);
        return MIN(*fd, 0);
    case 2:
    case 3:
        return pwrite(*fd, memset(caller->data, offset % 4 ? length : 0, (size_t)length),
                      (size_t)length, offset);
    case 4:
        return checksum(caller->data, pread(*fd, caller->data, LARGEST, offset));
    case 5:
        return ftruncate(*fd, offset);
    case 6:
        return fallocate(*fd, modes[length % 3], offset, length);
    case 7:
        return length % 2 ? fsync(*fd) : fdatasync(*fd);
    case 8:
        return describe(fstat(*fd, &status), &status);
    case 9:
        return flock(*fd, LOCK_NB | (length % 2 ? LOCK_EX : LOCK_UN));
    case 10:
        return fcntl(*fd, F_OFD_SETLK,
                     &(struct flock){.l_type = length % 2 ? F_WRLCK : F_UNLCK,
                                     .l_start = offset,
                                     .l_len = length});
    case 11:
        return posix_fadvise(*fd, 0, 0,
                             POSIX_FADV_DONTNEED); /* so that reads reach the filesystem */
    default:
        return store_through_mapping(*fd, (size_t)offset, length);
    }
}

int main(int count, char **words)
{
    enum { CALLS = 13 };
    if (count != 4 || chdir(words[3]) != 0)
        errx(2, "usage: random_calls SEED COUNT DIR");
    static Caller caller = {NULL, {-1, -1, -1, -1}, ""};
    caller.random = g_rand_new_with_seed((guint32)strtoul(words[1], NULL, 10));
    for (long left = strtol(words[2], NULL, 10); left > 0; left--) {
        const int call = below(&caller, 2 * CALLS);
        const long result =
            call < CALLS ? call_by_path(&caller, call) : call_by_descriptor(&caller, call - CALLS);
        printf("call %d: %ld %s\n", call, result, result < 0 ? strerrorname_np(errno) : "");
    }
    return 0;
}
