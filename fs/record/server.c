#include "fs/record/server.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

/* Most of a round trip is the waking of a core, so the server stays awake between requests. */
enum { SPIN_MICROSECONDS = 100, SPINS_PER_YIELD = 16 };

enum { STOP, RECORDER, FIRST_DEVICE };

struct Server {
    const GArray *directories;
    Recorder *recorder;
    struct pollfd events[FIRST_DEVICE + MAX_VOLUMES];
    Fd stop;
    GThread *thread;
};

static bool prepare_trace(Backend *backend)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&backend->mutex);
    return writer_prepare(backend->writer);
}

/* A request of each volume. False if none had one. */
static bool serve_round(Server *server)
{
    bool has_served = false;
    for (guint i = 0; i < server->directories->len; i++) {
        struct pollfd *device = &server->events[FIRST_DEVICE + i];
        const Served served =
            device->fd < 0 ? SERVED_NONE
                           : fs_serve_one(g_array_index(server->directories, Directory, i).fs);
        if (served == SERVED_UNMOUNTED)
            device->fd = -1;
        has_served |= served == SERVED_ONE;
    }
    return has_served;
}

static void *serve(void *context)
{
    Server *server = context;
    int64_t last_request = 0, last_poll = 0, spins = 0;
    while (!server->events[STOP].revents) {
        const bool has_served = serve_round(server);
        const Wakeup wakeup = recorder_advance(server->recorder, !has_served);
        const int64_t now = g_get_monotonic_time();
        if (has_served || wakeup.patience == 0)
            last_request = now;
        const bool is_idle = now - last_request > SPIN_MICROSECONDS;
        if (is_idle || now - last_poll > G_TIME_SPAN_MILLISECOND) {
            server->events[RECORDER].fd = wakeup.fd;
            poll(server->events, FIRST_DEVICE + server->directories->len,
                 is_idle ? wakeup.patience : 0);
            last_poll = now;
        } else if (has_served || wakeup.patience == 0) {
            continue;
        } else if (wakeup.fd < 0 && prepare_trace(recorder_backend(server->recorder))) {
            last_request = g_get_monotonic_time(); /* one step can outlast the spin */
        } else if (wakeup.fd >= 0 || ++spins % SPINS_PER_YIELD == 0) {
            sched_yield(); /* the agent may need this core */
        }
    }
    return NULL;
}

Server *server_start(const GArray *directories, Recorder *recorder)
{
    Server *server = g_new(Server, 1);
    *server =
        (Server){.directories = directories, .recorder = recorder, .stop = eventfd(0, EFD_CLOEXEC)};
    server->events[STOP] = (struct pollfd){.fd = server->stop, .events = POLLIN};
    server->events[RECORDER] = (struct pollfd){.fd = -1, .events = POLLIN};
    for (guint i = 0; i < directories->len; i++)
        server->events[FIRST_DEVICE + i] = (struct pollfd){
            .fd = fs_device(g_array_index(directories, Directory, i).fs), .events = POLLIN};
    server->thread = g_thread_new("powercut-fs", serve, server);
    return server;
}

void server_stop(Server *server)
{
    eventfd_write(server->stop, 1);
    g_thread_join(server->thread);
    fd_close(&server->stop);
    g_free(server);
}
