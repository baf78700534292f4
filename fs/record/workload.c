#include "fs/record/workload.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fs/recorder/call_watch.h"
#include "util/interrupt.h"
#include "util/process.h"

enum { GRACE_MILLISECONDS = 5000 };

struct Workload {
    Recording *recording;
    Program program;
    Supervisor supervisor;
    CallWatch *watch;
    GError *error;
};

static char **add_variables(char **environment, const char *directory)
{
    g_autofree char *acks = g_build_filename(directory, ACKS_NAME, NULL);
    environment = g_environ_setenv(environment, "POWERCUT_DIR", directory, true);
    return g_environ_setenv(environment, "POWERCUT_ACKS", acks, true);
}

char **workload_environment(const char *directory)
{
    return add_variables(g_get_environ(), directory);
}

static void spawn(void *context)
{
    Workload *workload = context;
    Program program = workload->program;
    g_auto(GStrv) environment = g_strdupv(program.environment);
    if (workload->recording)
        environment = add_variables(environment, recording_directory(workload->recording));
    program.environment = environment;
    supervisor_start(&workload->supervisor, &program, &workload->error);
}

static void workload_free(Workload *workload)
{
    g_clear_pointer(&workload->watch, call_watch_free);
    fd_close(&workload->supervisor.command_ended);
    g_free(workload);
}

Workload *workload_start(Recording *recording, Program program, GError **error)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Workload *workload = g_new(Workload, 1);
    *workload =
        (Workload){.recording = recording, .program = program, .supervisor.command_ended = -1};
    if (recording && recording_watches_calls(recording)) {
        workload->watch = call_watch_new(spawn, workload);
        call_watch_attach(workload->watch, recording_recorder(recording));
    } else {
        spawn(workload);
    }
    if (!workload->error)
        return workload;
    g_propagate_error(error, workload->error);
    workload_free(workload);
    return NULL;
}

void workload_signal(const Workload *workload, int signal)
{
    kill(workload->supervisor.pid, signal);
}

bool workload_has_ended(const Workload *workload)
{
    siginfo_t event = {0};
    return waitid(P_PID, (id_t)workload->supervisor.pid, &event, WEXITED | WNOHANG | WNOWAIT) !=
               0 ||
           event.si_pid;
}

int workload_wait(Workload *workload)
{
    enum { ENDED, COMMAND_ENDED, INTERRUPT };
    const pid_t pid = workload->supervisor.pid;
    g_auto(Fd) process = pidfd_open(pid, 0);
    struct pollfd events[] = {
        [ENDED] = {.fd = process, .events = POLLIN},
        [COMMAND_ENDED] = {.fd = workload->supervisor.command_ended, .events = POLLIN},
        [INTERRUPT] = {.fd = interrupt_fd(), .events = POLLIN}};
    int status = 0, patience = -1;
    while (process >= 0 && !events[ENDED].revents) {
        eventfd_t count;
        const int ready = poll(events, G_N_ELEMENTS(events), patience);
        if (ready == 0 || (ready > 0 && eventfd_read(interrupt_fd(), &count) == 0)) {
            kill(pid, patience < 0 ? interrupt_signal() : SIGKILL);
            patience = GRACE_MILLISECONDS;
        }
        if (events[COMMAND_ENDED].revents)
            events[COMMAND_ENDED].fd = -1;
        /* A thread that we hold cannot even be killed. */
        if (ready >= 0 && workload->recording)
            recorder_stop_holding(recording_recorder(workload->recording));
    }
    waitpid(pid, &status, 0);
    if (interrupt_signal())
        process_end_descendants(); /* of a supervisor that was killed */
    workload_free(workload);
    return status;
}
