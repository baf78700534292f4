#include "fs/process/supervisor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/process.h"

static void end_as(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t none;
        sigemptyset(&none);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        sigprocmask(SIG_SETMASK, &none, NULL);
    }
    _exit(WEXITSTATUS(status));
}

/* A killed powercut loses its mount a moment before it is gone, and that may be why the child has
 * ended. It matters only if there are other descendants. */
static bool is_orphaned_soon(pid_t parent)
{
    enum { MOMENT_MICROSECONDS = 200 * 1000 };
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        usleep(MOMENT_MICROSECONDS);
    return getppid() != parent;
}

void supervise(pid_t parent)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t child = fork();
    if (child <= 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return;
    }
    close_range(0, ~0U, 0);
    sigdelset(&all, SIGTSTP); /* Ctrl-Z stops the whole group */
    /* This also comes when the thread that forked us ends, so it is only a reason to look. */
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    while (getppid() == parent) {
        siginfo_t event;
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == child && !is_orphaned_soon(parent))
                end_as(status);
        if (getppid() != parent)
            break;
        if (sigwaitinfo(&all, &event) > 0 && event.si_signo != SIGCHLD && event.si_pid == parent)
            kill(child, event.si_signo);
    }
    process_end_descendants();
    _exit(1);
}
