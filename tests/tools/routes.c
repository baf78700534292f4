/* routes NAME [right|wrong]: small programs that reach the disk other than by write and fsync. Each
 * works on d/f, and most come in a version that keeps its promise and one that does not. */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, TWO_PAGES = 2 * PAGE };

static void must(bool is_done, const char *what)
{
    if (!is_done)
        err(1, "%s", what);
}

static int open_file(const char *path, int flags)
{
    const int fd = open(path, O_RDWR | O_CREAT | flags, 0644);
    must(fd >= 0, path);
    return fd;
}

static char *map(const char *path)
{
    char *pages = mmap(NULL, TWO_PAGES, PROT_READ | PROT_WRITE, MAP_SHARED, open_file(path, 0), 0);
    must(pages != MAP_FAILED, "mmap");
    return pages;
}

static void ack(void)
{
    must(write(open_file("d/.powercut-acks", O_APPEND), "N\n", 2) == 2, "ack");
}

static void store(bool is_right)
{
    char *pages = map("d/f");
    *pages = 'N';
    must(!is_right || msync(pages, PAGE, MS_SYNC) == 0, "msync");
    ack();
}

/* The page may change only once its log record is durable. */
static void log_and_store(bool is_right)
{
    volatile char *pages = map("d/f");
    const int log = open_file("d/log", 0);
    *pages = is_right ? 0 : 'N';
    must(write(log, "N", 1) == 1 && fsync(log) == 0, "log");
    *pages = 'N';
}

/* By then the recorder has long found that nothing is mapped. Some other memory of the same size is
 * given up first. */
static void log_and_store_late(bool is_right)
{
    const int other = open_file("d/other", 0);
    void *input = mmap(NULL, TWO_PAGES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 400; i++)
        must(fsync(other) == 0, "fsync");
    must(munmap(input, TWO_PAGES) == 0 && fsync(other) == 0, "munmap");
    log_and_store(is_right);
}

/* A log moves on to its next segment, which leaves the address space as large as it was. */
static void store_in_next(bool is_right)
{
    static const char zeros[TWO_PAGES];
    must(write(open_file("d/next", 0), zeros, sizeof zeros) == sizeof zeros, "write");
    char *pages = map("d/f");
    *pages = 'N';
    ack();
    must(munmap(pages, TWO_PAGES) == 0, "munmap");
    *map("d/next") = 'N';
    ack();
}

/* Each of many mappings is writable only for the moment of its store. */
static void store_unprotected(bool is_right)
{
    enum { FILES = 100 };
    char *pages[FILES];
    for (int i = 0; i < FILES; i++) {
        char path[16];
        snprintf(path, sizeof path, "d/%d", i);
        must(truncate(path, TWO_PAGES) == 0, path);
        pages[i] = map(path);
        must(mprotect(pages[i], TWO_PAGES, PROT_READ) == 0, "mprotect");
    }
    ack();
    for (int i = 0; i < FILES; i += FILES / 2 - 1) {
        must(mprotect(pages[i], TWO_PAGES, PROT_READ | PROT_WRITE) == 0, "mprotect");
        *pages[i] = 'N';
        must(mprotect(pages[i], TWO_PAGES, PROT_READ) == 0, "mprotect");
        ack();
    }
}

/* The file may shrink only once its first page says so. */
static void store_and_shrink(bool is_right)
{
    *map("d/f") = 'N';
    must(truncate("d/f", PAGE) == 0, "truncate");
}

static void store_in_sealed(bool is_right)
{
    const int fd = open("d/sealed", O_RDWR | O_CREAT, 0);
    must(ftruncate(fd, PAGE) == 0, "d/sealed");
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(page != MAP_FAILED, "mmap");
    *page = 'N';
    ack();
}

static void store_and_link(bool is_right)
{
    const int fd = open("d", O_RDWR | O_TMPFILE, 0644);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    must(ftruncate(fd, TWO_PAGES) == 0, "O_TMPFILE");
    *map(path) = 'N';
    must(linkat(AT_FDCWD, path, AT_FDCWD, "d/f", AT_SYMLINK_FOLLOW) == 0, "link");
}

/* The value lies after the flag that says it is there, so writeback brings the flag first. */
static void store_backwards(bool is_right)
{
    volatile char *pages = map("d/f");
    pages[PAGE] = 'V';
    pages[0] = 'N';
    ack();
}

static void msync_range(bool is_right)
{
    char *pages = map("d/f");
    must(pwrite(open_file("d/f", 0), "N", 1, 0) == 1, "write");
    must(msync(pages + (is_right ? 0 : PAGE), PAGE, MS_SYNC) == 0, "msync");
    ack();
}

/* One call over two mappings, the second of which has the first page. */
static void msync_across(bool is_right)
{
    char *pages = map("d/f");
    const int fd = open_file("d/f", 0);
    for (size_t at = 0; at < TWO_PAGES; at += PAGE)
        must(mmap(pages + at, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
                  (off_t)(PAGE - at)) != MAP_FAILED,
             "mmap");
    pages[PAGE] = 'N';
    must(msync(pages, is_right ? TWO_PAGES : PAGE, MS_SYNC) == 0, "msync");
    ack();
}

static void ring_range(bool is_right)
{
    const int fd = open_file("d/f", 0);
    struct io_uring ring;
    struct io_uring_cqe *done;
    must(pwrite(fd, "N", 1, 0) == 1 && io_uring_queue_init(4, &ring, 0) == 0, "io_uring");
    struct io_uring_sqe *sync = io_uring_get_sqe(&ring);
    io_uring_prep_fsync(sync, fd, IORING_FSYNC_DATASYNC);
    sync->off = is_right ? 0 : PAGE;
    sync->len = PAGE - 1; /* the kernel takes the end as inclusive */
    must(io_uring_submit(&ring) == 1 && io_uring_wait_cqe(&ring, &done) == 0 && done->res == 0,
         "sync");
    ack();
}

static void start_writeback(bool is_right)
{
    const int fd = open_file("d/f", 0);
    must(pwrite(fd, "N", 1, 0) == 1, "write");
    must(sync_file_range(fd, 0, PAGE, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) == 0,
         "sync_file_range");
    must(!is_right || fsync(fd) == 0, "fsync");
    ack();
}

static void direct_write(bool is_right)
{
    static _Alignas(PAGE) char page[PAGE] = "N";
    const int fd = open_file("d/f", O_DIRECT);
    aio_context_t context = 0;
    struct iocb *request = &(struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                          .aio_fildes = (uint32_t)fd,
                                          .aio_buf = (uintptr_t)page,
                                          .aio_nbytes = PAGE};
    struct io_event done;
    must(syscall(SYS_io_setup, 1, &context) == 0 &&
             syscall(SYS_io_submit, context, 1, &request) == 1,
         "io_submit");
    must(is_right || fdatasync(fd) == 0, "fdatasync");
    must(syscall(SYS_io_getevents, context, 1, 1, &done, NULL) == 1, "io_getevents");
    must(!is_right || fdatasync(fd) == 0, "fdatasync");
    ack();
}

static void serve_requests(int count, int hasty)
{
    int ends[2];
    char byte;
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    if (fork() == 0) {
        for (int i = 0; i < count; i++) {
            must(write(ends[1], "N", 1) == 1 && read(ends[1], &byte, 1) == 1, "request");
            usleep(500); /* the network */
            ack();
        }
        exit(0);
    }
    const int fd = open_file("d/f", 0);
    for (int i = 0; i < count; i++) {
        must(read(ends[0], &byte, 1) == 1 && write(fd, "N", 1) == 1, "write");
        must(i == hasty || fdatasync(fd) == 0, "fdatasync");
        must(write(ends[0], "N", 1) == 1 && (i != hasty || fdatasync(fd) == 0), "reply");
    }
    must(wait(NULL) > 0, "wait");
}

static void serve_client(bool is_right)
{
    serve_requests(1, is_right ? -1 : 0);
}

static void serve_one_hastily(bool is_right)
{
    serve_requests(14, is_right ? -1 : 10);
}

static void syncfs_of_path(bool is_right)
{
    must(syncfs(open("d", O_PATH)) != 0, "syncfs");
}

static void ignore(int number)
{
}

static void sync_among_signals(bool is_right)
{
    const int fd = open_file("d/f", 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    must(syncfs(fd) == 0, "syncfs"); /* a thread's first has a moment of risk */
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (int i = 1; i < 200; i++)
        must(syncfs(fd) == 0, "syncfs");
}

/* Enough for the kernel to start writeback of its own accord. */
static void dirty_much(bool is_right)
{
    enum { SIZE = 16 << 20 };
    const int fd = open_file("d/f", 0);
    must(ftruncate(fd, SIZE) == 0, "ftruncate");
    char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(pages != MAP_FAILED, "mmap");
    memset(pages, 'N', SIZE);
    ack();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(bool is_right);
    } routes[] = {{"store", store},
                  {"log-and-store", log_and_store},
                  {"log-and-store-late", log_and_store_late},
                  {"store-in-next", store_in_next},
                  {"store-unprotected", store_unprotected},
                  {"store-and-link", store_and_link},
                  {"store-in-sealed", store_in_sealed},
                  {"store-and-shrink", store_and_shrink},
                  {"store-backwards", store_backwards},
                  {"msync", msync_range},
                  {"msync-across", msync_across},
                  {"ring", ring_range},
                  {"writeback", start_writeback},
                  {"direct", direct_write},
                  {"server", serve_client},
                  {"one-hasty-reply", serve_one_hastily},
                  {"syncfs-of-path", syncfs_of_path},
                  {"signals", sync_among_signals},
                  {"dirty-much", dirty_much}};
    for (size_t i = 0; count > 1 && i < sizeof routes / sizeof *routes; i++)
        if (strcmp(words[1], routes[i].name) == 0) {
            routes[i].run(count > 2 && strcmp(words[2], "right") == 0);
            return 0;
        }
    errx(2, "usage: routes NAME [right|wrong]");
}
