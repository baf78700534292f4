#include "util/process.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void kill_children(void)
{
    /* Orphans are handed to the main thread. */
    char path[64], list[4096];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    FILE *children = fopen(path, "re");
    if (!children)
        return;
    const size_t size = fread(list, 1, sizeof list - 1, children);
    fclose(children);
    list[size] = '\0';
    /* Each number ends in a space; one that the buffer cut off waits for the next round. */
    for (char *at = list, *end; (end = strchr(at, ' ')); at = end + 1)
        kill((pid_t)strtol(at, NULL, 10), SIGKILL);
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
