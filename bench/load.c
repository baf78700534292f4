/* load KIND DIR N: does N operations of one kind in DIR, and prints the seconds that they took.
 *
 *   commit  an 8 KiB write and an fdatasync, going round a 16 MiB file, as in a WAL
 *   meta    create, write 4 KiB, fsync, close, rename, fsync the directory, unlink
 *   stream  1 MiB appended, all different
 *   mapped  8 KiB stored through a mapping and an msync, going round a 16 MiB file
 *   pair    as commit, in turn here and in ../other
 *   reread  8 KiB read from anywhere in a cached 16 MiB file
 *   append  12 KiB appended to one of a hundred files, with a sync now and then
 *   trickle 100 bytes appended to one file, never synced */
#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20, PAGE = 8 * KIB, SEGMENT = 16 * MIB, FILES = 100 };

static uint64_t data[MIB / sizeof(uint64_t)];

static long must(long result)
{
    if (result < 0)
        err(1, "load");
    return result;
}

/* Enough to make every 4 KiB block new. */
static void vary(size_t length, long round)
{
    for (size_t at = 0; at < length; at += 4 * KIB)
        data[at / sizeof *data] = (uint64_t)round;
}

static void commit(int file, long round)
{
    vary(PAGE, round);
    must(pwrite(file, data, PAGE, round * PAGE % SEGMENT));
    must(fdatasync(file));
}

static void mapped(int file, long round)
{
    static char *pages;
    pages = pages ?: mmap(NULL, SEGMENT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    must(pages == MAP_FAILED ? -1 : 0);
    vary(PAGE, round);
    must(msync(memcpy(pages + round * PAGE % SEGMENT, data, PAGE), PAGE, MS_SYNC));
}

static void pair(int file, long round)
{
    static int other;
    other = other ?: (int)must(open("../other/file", O_RDWR | O_CREAT, 0644));
    commit(round % 2 ? other : file, round);
}

static void meta(int directory, long round)
{
    const int file = (int)must(open("new", O_WRONLY | O_CREAT | O_EXCL, 0644));
    vary(4 * KIB, round);
    must(write(file, data, 4 * KIB));
    must(fsync(file));
    must(close(file));
    must(rename("new", "old"));
    must(fsync(directory));
    must(unlink("old"));
}

static void stream(int file, long round)
{
    vary(MIB, round);
    must(write(file, data, MIB));
}

static void reread(int file, long round)
{
    must(pread(file, data, PAGE, round * 1237 * PAGE % SEGMENT));
}

static void append(int directory, long round)
{
    char name[16];
    snprintf(name, sizeof name, "f%ld", round / 50 % FILES);
    const int file = (int)must(openat(directory, name, O_WRONLY | O_CREAT | O_APPEND, 0644));
    vary(12 * KIB, round);
    must(write(file, data, 12 * KIB));
    must(round % 50 == 49 ? fsync(file) : 0);
    must(close(file));
}

static void trickle(int directory, long round)
{
    static int file;
    file = file ?: (int)must(openat(directory, "file", O_WRONLY | O_CREAT, 0644));
    vary(1, round);
    must(write(file, data, 100));
}

static int open_subject(const char *kind)
{
    if (strcmp(kind, "meta") == 0 || strcmp(kind, "append") == 0 || strcmp(kind, "trickle") == 0)
        return (int)must(open(".", O_RDONLY));
    const int file = (int)must(open("file", O_RDWR | O_CREAT | O_TRUNC, 0644));
    for (long at = 0; strcmp(kind, "stream") != 0 && at < SEGMENT; at += MIB) {
        must(pwrite(file, data, MIB, at));
        must(pread(file, data, MIB, at));
    }
    return file;
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*step)(int fd, long round);
    } kinds[] = {{"commit", commit}, {"mapped", mapped}, {"pair", pair},     {"meta", meta},
                 {"stream", stream}, {"reread", reread}, {"append", append}, {"trickle", trickle}};
    for (size_t i = 0; i < G_N_ELEMENTS(data); i++)
        data[i] = (uint64_t)g_random_int() << 32 | g_random_int();
    for (size_t i = 0; count == 4 && i < G_N_ELEMENTS(kinds); i++) {
        if (strcmp(words[1], kinds[i].name) != 0)
            continue;
        must(chdir(words[2]));
        const int fd = open_subject(words[1]);
        const long rounds = strtol(words[3], NULL, 10);
        const int64_t started = g_get_monotonic_time();
        for (long round = 0; round < rounds; round++)
            kinds[i].step(fd, round);
        must(fsync(fd));
        printf("%.6f\n", (double)(g_get_monotonic_time() - started) / G_TIME_SPAN_SECOND);
        return 0;
    }
    errx(2, "usage: load commit|mapped|pair|meta|stream|reread|append|trickle DIR N");
}
