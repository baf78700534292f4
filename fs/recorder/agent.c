#include "fs/recorder/agent.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fs/fuse/fs.h"
#include "util/array.h"
#include "util/helper.h"

typedef struct {
    enum { ORDER_OPEN, ORDER_CLOSE, ORDER_FLUSH } kind;
    FlushFlags flags;
    Ino ino;
    guint volume;
    char path[PATH_MAX];
} Order;

/* The mount as a namespace that is gone by now had it. To hold this keeps nobody from unmounting.
 */
static Fd open_aside(const char *path)
{
    Fd ready[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ready) != 0)
        return -1;
    char byte = 0;
    const pid_t child = fork();
    if (child == 0) {
        close(ready[0]);
        const bool is_aside = chdir(path) == 0 && (unshare(CLONE_NEWNS) == 0 ||
                                                   unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
        _exit(is_aside && write(ready[1], &byte, 1) == 1 && read(ready[1], &byte, 1) >= 0);
    }
    fd_close(&ready[1]);
    g_autofree char *cwd = g_strdup_printf("/proc/%d/cwd", child);
    const Fd root = read(ready[0], &byte, 1) == 1 ? open(cwd, O_PATH | O_DIRECTORY) : -1;
    fd_close(&ready[0]);
    waitpid(child, NULL, 0);
    return root;
}

static long count_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* Dirties the page, and says whether it was clean: only then does that fault. */
static bool touch(volatile char *page)
{
    const long faults = count_faults();
    *page = 1;
    return count_faults() != faults;
}

static bool is_sheltered(Fd file, volatile char *page)
{
    enum { TRIES = 3 }; /* a real sync may come between */
    for (int attempt = 0; attempt < TRIES; attempt++) {
        touch(page);
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
        if (!touch(page) && syncfs(file) == 0 && touch(page))
            return true;
    }
    return false;
}

static volatile char *map_canary(Fd root, CanaryKind *kind)
{
    for (int i = 0; i < CONGESTION_THRESHOLD; i++)
        close(openat(root, ".", O_RDONLY | O_DIRECTORY));
    const Fd file = openat(root, CANARY_NAME, O_RDWR);
    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED) {
        *kind = CANARY_NONE;
        return NULL;
    }
    if (is_sheltered(file, page))
        return page;
    fsync(file); /* ends the congestion */
    touch(page);
    const bool is_written = syncfs(file) == 0 && touch(page);
    *kind = is_written && *kind != CANARY_NONE ? CANARY_EXPOSED : CANARY_NONE;
    return page;
}

typedef struct {
    guint count;
    Fd roots[MAX_VOLUMES];
    volatile char *canaries[MAX_VOLUMES];
    AgentReport report;
    GHashTable *files; /* inode to descriptor */
} Work;

static void close_file(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

static void open_file(Work *work, const Order *order)
{
    const Fd root = work->roots[order->volume];
    Fd fd = openat(root, order->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        fd = openat(root, order->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0)
        g_hash_table_insert(work->files, GUINT_TO_POINTER(order->ino), GINT_TO_POINTER(fd));
    work->report.has_failed_to_open |= fd < 0;
}

static void flush_file(void *ino, void *fd, void *work)
{
    /* Only writeback that is waited for gets past the congestion. */
    const unsigned waits = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER;
    sync_file_range(GPOINTER_TO_INT(fd), 0, 0,
                    SYNC_FILE_RANGE_WRITE |
                        (((Work *)work)->report.canary_kind == CANARY_SHELTERED ? waits : 0));
}

static void flush(Work *work, FlushFlags flags)
{
    g_hash_table_foreach(work->files, flush_file, work);
    for (guint i = 0; i < work->count; i++) {
        g_auto(Fd) root =
            flags & FLUSH_EVERYTHING ? openat(work->roots[i], ".", O_RDONLY | O_DIRECTORY) : -1;
        if (root >= 0)
            syncfs(root);
        if (work->canaries[i] && flags & FLUSH_ARMS)
            *work->canaries[i] = 1;
    }
    send(HELPER_FIRST_FD, &work->report, sizeof work->report, MSG_NOSIGNAL);
}

/* Its arguments are "canary" or "plain", and the volumes' paths. */
static int work_for_server(char **arguments)
{
    const bool keeps_canary = strcmp(*arguments++, "canary") == 0;
    Work work = {.report.canary_kind = keeps_canary ? CANARY_SHELTERED : CANARY_NONE,
                 .files = g_hash_table_new_full(NULL, NULL, NULL, close_file)};
    setpgid(0, 0);             /* Ctrl-C is not for it */
    struct rlimit descriptors; /* a mapping needs none, so a program may have very many */
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    if (chdir("/") != 0 || close_range(HELPER_FIRST_FD + 1, ~0U, 0) != 0)
        return EXIT_FAILURE;
    for (; *arguments; arguments++, work.count++) {
        const Fd aside = keeps_canary ? open_aside(*arguments) : -1;
        work.roots[work.count] = aside >= 0 ? aside : open(*arguments, O_PATH | O_DIRECTORY);
        work.canaries[work.count] =
            keeps_canary ? map_canary(work.roots[work.count], &work.report.canary_kind) : NULL;
    }
    for (Order order; recv(HELPER_FIRST_FD, &order, sizeof order, 0) > 0;) {
        if (order.kind == ORDER_OPEN)
            open_file(&work, &order);
        else if (order.kind == ORDER_CLOSE)
            g_hash_table_remove(work.files, GUINT_TO_POINTER(order.ino));
        else
            flush(&work, order.flags);
    }
    return EXIT_SUCCESS;
}

HELPER(agent_helper, "agent", work_for_server);

bool agent_start(Agent *agent, const GArray *volumes, bool keeps_canary)
{
    const char *arguments[MAX_VOLUMES + 2] = {keeps_canary ? "canary" : "plain"};
    for (guint i = 0; i < volumes->len; i++)
        arguments[i + 1] = g_array_index(volumes, Mounted, i).path;
    Fd ends[2];
    *agent = (Agent){.socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    *agent = (Agent){.pid = helper_start(&agent_helper, arguments, &ends[1], 1, NULL),
                     .socket = ends[0]};
    fd_close(&ends[1]);
    if (agent->pid <= 0)
        fd_close(&agent->socket);
    return agent->pid > 0;
}

void agent_dismiss(Agent *agent)
{
    fd_close(&agent->socket);
}

void agent_wait(Agent *agent)
{
    if (agent->pid > 0)
        waitpid(agent->pid, NULL, 0);
}

static void give(const Agent *agent, const Order *order)
{
    send(agent->socket, order, offsetof(Order, path) + strlen(order->path) + 1,
         MSG_NOSIGNAL | MSG_DONTWAIT);
}

void agent_open(const Agent *agent, Ino ino, guint volume, const char *path)
{
    Order order = {.kind = ORDER_OPEN, .ino = ino, .volume = volume};
    g_strlcpy(order.path, path, sizeof order.path);
    give(agent, &order);
}

void agent_close(const Agent *agent, Ino ino)
{
    give(agent, &(Order){.kind = ORDER_CLOSE, .ino = ino});
}

void agent_flush(const Agent *agent, FlushFlags flags)
{
    give(agent, &(Order){.kind = ORDER_FLUSH, .flags = flags});
}

AgentAnswer agent_poll(const Agent *agent, AgentReport *report)
{
    const ssize_t size = recv(agent->socket, report, sizeof *report, MSG_DONTWAIT);
    if (size == sizeof *report)
        return AGENT_DONE;
    return size < 0 && errno == EAGAIN ? AGENT_BUSY : AGENT_GONE;
}
