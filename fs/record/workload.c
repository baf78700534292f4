#include "fs/record/workload.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fs/process/supervisor.h"
#include "fs/record/sync_watch.h"
#include "util/interrupt.h"
#include "util/process.h"

enum { GRACE_MILLISECONDS = 5000 };

struct Workload {
    Recording *recording;
    char **command;
    GSpawnChildSetupFunc prepare;
    void *context;
    GPid parent, pid;
    SyncWatch *watch;
    GError *error;
};

char **workload_environment(const char *directory)
{
    g_autofree char *acks = g_build_filename(directory, ACKS_NAME, NULL);
    char **environment = g_environ_setenv(g_get_environ(), "POWERCUT_DIR", directory, true);
    return g_environ_setenv(environment, "POWERCUT_ACKS", acks, true);
}

static void prepare_child(void *context)
{
    const Workload *workload = context;
    supervise(workload->parent);
    if (workload->prepare)
        workload->prepare(workload->context);
}

static void spawn(void *context)
{
    Workload *workload = context;
    /* By its path, so that a working directory inside the mount is entered again. */
    g_autofree char *here = getcwd(NULL, 0);
    g_auto(GStrv) environment =
        workload->recording ? workload_environment(recording_directory(workload->recording)) : NULL;
    g_spawn_async(here, workload->command, environment,
                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN |
                      G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                  prepare_child, workload, &workload->pid, &workload->error);
}

static void workload_free(Workload *workload)
{
    g_clear_pointer(&workload->watch, sync_watch_free);
    g_free(workload);
}

Workload *workload_start(Recording *recording, char **command, GSpawnChildSetupFunc prepare,
                         void *context, GError **error)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Workload *workload = g_new(Workload, 1);
    *workload = (Workload){recording, command, prepare, context, .parent = getpid()};
    if (recording) {
        workload->watch = sync_watch_new(spawn, workload);
        sync_watch_attach(workload->watch, recording_recorder(recording),
                          recording_directory(recording), recording_real_device(recording));
    } else {
        spawn(workload);
    }
    if (!workload->error)
        return workload;
    error_set(error, 0, "cannot start the workload: %s", workload->error->message);
    g_error_free(workload->error);
    workload_free(workload);
    return NULL;
}

void workload_signal(const Workload *workload, int signal)
{
    kill(workload->pid, signal);
}

bool workload_has_ended(const Workload *workload)
{
    siginfo_t event = {0};
    return waitid(P_PID, (id_t)workload->pid, &event, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           event.si_pid;
}

int workload_wait(Workload *workload)
{
    g_auto(Fd) process = pidfd_open(workload->pid, 0);
    struct pollfd events[] = {{process, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
    int status = 0, patience = -1;
    while (process >= 0 && !events[0].revents) {
        eventfd_t count;
        const int ready = poll(events, G_N_ELEMENTS(events), patience);
        if (ready == 0 || (ready > 0 && eventfd_read(interrupt_fd(), &count) == 0)) {
            kill(workload->pid, patience < 0 ? interrupt_signal() : SIGKILL);
            patience = GRACE_MILLISECONDS;
        }
    }
    waitpid(workload->pid, &status, 0);
    if (interrupt_signal())
        process_end_descendants(); /* or they would go on in the real directory */
    workload_free(workload);
    return status;
}
