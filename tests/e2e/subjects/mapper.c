/* Threads write while others hold the lock on their memory map and wait for the filesystem. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "subject.h"

enum { ROUNDS = 50, SIZE = 64 << 10 };

static atomic_bool is_over;

static char *map(int file, char *over)
{
    MUST(ftruncate(file, SIZE) == 0);
    char *bytes =
        mmap(over, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | (over ? MAP_FIXED : 0), file, 0);
    MUST(bytes != MAP_FAILED);
    return bytes;
}

/* Both munmap and mapping over dirty pages write them back. */
static void *dirty_and_unmap(void *path)
{
    const int file = create(path);
    for (int round = 0; round < ROUNDS; round++) {
        char *bytes = memset(map(file, NULL), round, SIZE);
        MUST(msync(bytes, SIZE, MS_SYNC) == 0); /* [msync] */
        memset(bytes, round + 1, SIZE);
        MUST(munmap(memset(map(file, bytes), round + 2, SIZE), SIZE) == 0);
    }
    return NULL;
}

static void *keep_writing(void *path)
{
    const int file = create(path);
    do
        MUST(pwrite(file, "x", 1, 0) == 1); /* [pwrite] */
    while (!is_over);
    MUST(fsync(file) == 0);
    return NULL;
}

static void make_directory(void)
{
    MUST(mkdir("d/from-mapped-stack", 0755) == 0); /* [mapped-stack] */
}

static void run_on_mapped_stack(void)
{
    ucontext_t here, there;
    MUST(getcontext(&there) == 0);
    there.uc_stack = (stack_t){.ss_sp = map(create("d/stack"), NULL), .ss_size = SIZE};
    there.uc_link = &here;
    makecontext(&there, make_directory, 0);
    MUST(swapcontext(&here, &there) == 0);
}

int main(void)
{
    pthread_t writer, mapper;
    MUST(pthread_create(&writer, NULL, keep_writing, "d/written") == 0);
    MUST(pthread_create(&mapper, NULL, dirty_and_unmap, "d/mapped-1") == 0);
    dirty_and_unmap("d/mapped-2");
    MUST(pthread_join(mapper, NULL) == 0);
    is_over = 1;
    MUST(pthread_join(writer, NULL) == 0);
    run_on_mapped_stack();
    return 0;
}
