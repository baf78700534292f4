#include "util/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "util/file.h"

static void kill_children(void)
{
    /* Orphans are handed to the main thread. */
    char path[64], list[4096];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    g_auto(Fd) children = open(path, O_RDONLY | O_CLOEXEC); /* no allocation, after a fork */
    const ssize_t size = read(children, list, sizeof list - 1);
    if (size < 0)
        return;
    list[size] = '\0';
    /* Each number ends in a space; one that the buffer cut off waits for the next round. */
    for (char *at = list, *end; (end = strchr(at, ' ')); at = end + 1)
        kill((pid_t)strtol(at, NULL, 10), SIGKILL);
}

static void add_children(GArray *pids, pid_t parent)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", parent);
    g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);
    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *path = g_build_filename(tasks, thread, "children", NULL);
        g_autofree char *list = NULL;
        g_file_get_contents(path, &list, NULL, NULL);
        pid_t child;
        for (char *rest = list; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            g_array_append_val(pids, child);
    }
}

GArray *process_descendants(void)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    add_children(pids, getpid());
    for (guint i = 0; i < pids->len; i++)
        add_children(pids, g_array_index(pids, pid_t, i));
    return pids;
}

void process_end_descendants(void)
{
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;)
        if (reaped == 0) {
            kill_children();
            usleep(200);
        }
}

char *process_describe_end(int wait_status)
{
    if (WIFEXITED(wait_status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
    return g_strdup_printf("was killed by SIG%s", sigabbrev_np(WTERMSIG(wait_status)) ?: "RT");
}
