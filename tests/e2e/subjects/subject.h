/* Shared by the programs whose call stacks are tested. A comment in [brackets] names its line. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

/* Using the result also keeps a call from becoming a jump, which would leave no frame. */
#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static inline int create(const char *path)
{
    const int file = open(path, O_RDWR | O_CREAT, 0644);
    MUST(file >= 0);
    return file;
}
