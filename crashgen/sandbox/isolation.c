#include "crashgen/sandbox/isolation.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "crashgen/sandbox/shadow.h"
#include "fs/fuse/fs.h"

#define QUEUES_PATH "/dev/mqueue"
#define REAL_SHARED_MEMORY_PATH SHARED_MEMORY_PATH "/.powercut-real"

/* How many objects there are, or a figure that changes with that. */
typedef struct {
    int64_t segments, semaphores, queues, posix_segments, posix_queues;
} Census;

struct Isolation {
    Fd pristine;    /* the mount namespace that the runs' are copies of */
    Fd mount_table; /* has an event after a change */
    Fd shared_memory, queues;
    bool have_mounts_changed;
    Census at_start;
};

static bool write_proc(const char *path, const char *text)
{
    g_auto(Fd) fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

static bool enter_user_namespace(void)
{
    g_autofree char *user = g_strdup_printf("%u %u 1", geteuid(), geteuid());
    g_autofree char *group = g_strdup_printf("%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_proc("/proc/self/setgroups", "deny") && write_proc("/proc/self/uid_map", user) &&
           write_proc("/proc/self/gid_map", group);
}

bool isolation_knows_one_user(void)
{
    g_autofree char *map = NULL;
    return g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
           g_regex_match_simple("^ *[0-9]+ +[0-9]+ +1$", map, 0, 0);
}

bool isolation_leave_machine(GError **error)
{
    if ((unshare(CLONE_NEWNS) != 0 && !enter_user_namespace()) ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return fail_errno(error,
                          "cannot give the checker a mount namespace. Without root that takes "
                          "user namespaces: sysctl kernel.apparmor_restrict_unprivileged_userns=0 "
                          "on Ubuntu, and user.max_user_namespaces above 0; in a container, "
                          "--cap-add SYS_ADMIN");
    return true;
}

bool isolation_make_outside_path(char **working_directory, GError **error)
{
    const bool works_there = strcmp(*working_directory, SHARED_MEMORY_PATH) == 0;
    g_auto(Fd) real = works_there ? open_tree(AT_FDCWD, SHARED_MEMORY_PATH,
                                              OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE)
                                  : -1;
    if (!shadow_directory(SHARED_MEMORY_PATH, SHADOW_DIRECTORIES) ||
        g_mkdir_with_parents(OUTSIDE_PATH, 0755) != 0)
        return fail_errno(error, "cannot give the checker its own " SHARED_MEMORY_PATH);
    if (!works_there)
        return true;
    if (g_mkdir_with_parents(REAL_SHARED_MEMORY_PATH, 0755) != 0 ||
        move_mount(real, "", AT_FDCWD, REAL_SHARED_MEMORY_PATH, MOVE_MOUNT_F_EMPTY_PATH) != 0)
        return fail_errno(error, "cannot run the checker in " SHARED_MEMORY_PATH);
    g_free(*working_directory);
    *working_directory = g_strdup(REAL_SHARED_MEMORY_PATH);
    return true;
}

/* A kind of IPC that the kernel lacks counts as none. */
static Census take_census(const Isolation *isolation)
{
    struct shm_info segments = {0};
    struct seminfo semaphores = {0};
    struct msginfo queues = {0};
    struct statvfs posix_segments = {0};
    struct stat posix_queues = {0};
    shmctl(0, SHM_INFO, (struct shmid_ds *)&segments);
    semctl(0, 0, SEM_INFO, &semaphores);
    msgctl(0, MSG_INFO, (struct msqid_ds *)&queues);
    fstatvfs(isolation->shared_memory, &posix_segments);
    fstat(isolation->queues, &posix_queues);
    return (Census){.segments = segments.used_ids,
                    .semaphores = semaphores.semusz,
                    .queues = queues.msgpool,
                    .posix_segments = (int64_t)posix_segments.f_ffree,
                    .posix_queues = posix_queues.st_size};
}

/* The directory of this IPC namespace's message queues, which also covers the machine's. */
static Fd mount_queues(void)
{
    g_auto(Fd) context = fsopen("mqueue", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    const Fd queues = fsmount(context, FSMOUNT_CLOEXEC, 0);
    move_mount(queues, "", AT_FDCWD, QUEUES_PATH, MOVE_MOUNT_F_EMPTY_PATH);
    return queues;
}

static bool return_to_pristine(Isolation *isolation)
{
    fd_close(&isolation->mount_table);
    fd_close(&isolation->shared_memory);
    fd_close(&isolation->queues);
    return setns(isolation->pristine, CLONE_NEWNS) == 0;
}

static bool renew(Isolation *isolation, GError **error)
{
    if (!return_to_pristine(isolation) || unshare(CLONE_NEWNS | CLONE_NEWIPC) != 0 ||
        !shadow_directory(SHARED_MEMORY_PATH, SHADOW_DIRECTORIES))
        return fail_errno(error, "cannot give the checker its own mounts and shared memory");
    isolation->queues = mount_queues();
    isolation->shared_memory = open(SHARED_MEMORY_PATH, O_PATH | O_CLOEXEC);
    isolation->mount_table = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    if (isolation->shared_memory < 0 || isolation->mount_table < 0)
        return fail_errno(error, "cannot watch the checker's mounts and shared memory");
    isolation->have_mounts_changed = false;
    isolation->at_start = take_census(isolation);
    return true;
}

Isolation *isolation_new(GError **error)
{
    Isolation *isolation = g_new(Isolation, 1);
    *isolation = (Isolation){.pristine = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
                             .mount_table = -1,
                             .shared_memory = -1,
                             .queues = -1};
    if (renew(isolation, error))
        return isolation;
    isolation_free(isolation);
    return NULL;
}

void isolation_free(Isolation *isolation)
{
    return_to_pristine(isolation);
    fd_close(&isolation->pristine);
    g_free(isolation);
}

static bool have_mounts_changed(Isolation *isolation)
{
    struct pollfd event = {.fd = isolation->mount_table, .events = POLLPRI};
    isolation->have_mounts_changed |= poll(&event, 1, 0) != 0; /* it tells only once */
    return isolation->have_mounts_changed;
}

bool isolation_keeps_mount(Isolation *isolation, const char *path)
{
    return !have_mounts_changed(isolation) || fs_is_mounted(path);
}

bool isolation_refresh(Isolation *isolation, GError **error)
{
    const Census now = take_census(isolation);
    const bool is_untouched =
        !have_mounts_changed(isolation) && memcmp(&now, &isolation->at_start, sizeof now) == 0;
    return is_untouched || renew(isolation, error);
}
