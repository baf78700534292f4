/* save DIR: saves three files with unlike names, and forgets to sync their data. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) static int save(int directory, int acks, const char *name)
{
    const int file = openat(directory, name, O_WRONLY | O_CREAT, 0644);
    if (write(file, "data", 4) != 4)
        return 1;
    if (fsync(directory) != 0)
        return 1;
    return dprintf(acks, "%s\n", name) < 0;
}

int main(int count, char **words)
{
    const char *const names[] = {"apple", "banana", "cherry", NULL};
    const char *acks_path = getenv("POWERCUT_ACKS");
    if (count != 2 || !acks_path)
        return 2;
    const int directory = open(words[1], O_RDONLY), acks = open(acks_path, O_WRONLY | O_APPEND);
    int status = 0;
    for (const char *const *volatile name = names; *name; name++)
        status |= save(directory, acks, *name);
    return status;
}
