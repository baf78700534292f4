/* calls NAME PATH: the sequences of system calls that tests need and no shell can make. */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, THREE_PAGES = 3 * PAGE };

static char *map(const char *path)
{
    char *pages =
        mmap(NULL, THREE_PAGES, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (pages == MAP_FAILED)
        err(1, "mmap %s", path);
    return pages;
}

/* Changes the first and the last of three pages, and syncs the last. */
static int msync_last_page(const char *path)
{
    char *pages = map(path);
    pages[0] = pages[THREE_PAGES - 1] = 'x';
    return msync(pages + THREE_PAGES - PAGE, PAGE, MS_SYNC);
}

static int store_then_sync(const char *path)
{
    map(path)[0] = 'x';
    return syncfs(open(path, O_RDONLY));
}

/* As a checkpoint does: renames and removes entries while it lists them. Prints each name. */
static int clean_while_listing(const char *path)
{
    DIR *directory = opendir(path);
    int result = !directory;
    unsigned count = 0;
    for (const struct dirent *entry; !result && (entry = readdir(directory));) {
        char renamed[32];
        if (entry->d_name[0] == '.')
            continue;
        puts(entry->d_name);
        snprintf(renamed, sizeof renamed, "new%u", count);
        result = count++ % 2 ? unlinkat(dirfd(directory), entry->d_name, 0)
                             : renameat(dirfd(directory), entry->d_name, dirfd(directory), renamed);
    }
    return result ?: closedir(directory);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        int (*call)(const char *path);
    } sequences[] = {{"msync-last-page", msync_last_page},
                     {"store-then-sync", store_then_sync},
                     {"clean-while-listing", clean_while_listing}};
    for (size_t i = 0; count == 3 && i < sizeof sequences / sizeof *sequences; i++)
        if (strcmp(words[1], sequences[i].name) == 0) {
            if (sequences[i].call(words[2]) != 0)
                err(1, "%s", words[1]);
            return 0;
        }
    errx(2, "usage: calls NAME PATH");
}
