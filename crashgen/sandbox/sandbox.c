#include "crashgen/sandbox/sandbox.h"

#include <poll.h>
#include <sys/stat.h>

#include "crashgen/sandbox/launcher.h"
#include "fs/record/sync_watch.h"
#include "util/interrupt.h"

enum { OUTPUT_HALF = 16 << 10 };

struct Sandbox {
    Launcher launcher;
    char *directory;
    char *first_made; /* the outermost directory that was made for the mount; NULL if none */
    Fd scratch;
    Backend *backend;
    Fs *fs;
    Recorder *recorder; /* these two only if its runs are recorded */
    SyncWatch *watch;
    /* Of the run under way. */
    SandboxRun *run;
    ReadObserver *observe;
    void *observer;
};

static void on_read(void *context, const Read *read)
{
    const Sandbox *sandbox = context;
    if (!sandbox->run)
        return;
    /* The launcher's own lookups only lead to the working directory. */
    if ((read->kind == READ_ENTRY || read->kind == READ_LISTING) &&
        read->pid != (uint32_t)sandbox->launcher.pid)
        sandbox->run->has_looked = true;
    if (sandbox->observe)
        sandbox->observe(sandbox->observer, read);
}

typedef struct {
    Launcher *launcher;
    const char *directory, *command;
    Fd device;
    bool ok;
    GError **error;
} Launch;

static void launch(void *context)
{
    Launch *it = context;
    it->ok = launcher_start(it->launcher, it->directory, it->command, &it->device, it->error);
}

static void watch_syncs(Sandbox *sandbox, const char *directory)
{
    struct stat real = {0};
    stat(directory, &real);
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", sandbox->launcher.pid, directory);
    sync_watch_attach(sandbox->watch, sandbox->recorder, inside, real.st_dev);
}

static bool serve_device(Sandbox *sandbox, Fd device, GError **error)
{
    sandbox->scratch = file_open_scratch(error);
    if (sandbox->scratch < 0)
        return false;
    sandbox->recorder =
        sandbox->watch ? recorder_new(sandbox->scratch, &(RecorderOptions){0}) : NULL;
    sandbox->backend = sandbox->recorder ? recorder_backend(sandbox->recorder)
                                         : plain_backend_new(sandbox->scratch);
    sandbox->fs = fs_new(sandbox->backend, error);
    return sandbox->fs && fs_adopt(sandbox->fs, device, error);
}

/* The trace may have outlived its directory, or come from another machine. */
static bool provide_mount_point(Sandbox *sandbox, GError **error)
{
    for (char *path = g_strdup(sandbox->directory);; path = g_path_get_dirname(path)) {
        if (access(path, F_OK) == 0 || errno != ENOENT) {
            g_free(path);
            break;
        }
        g_free(sandbox->first_made);
        sandbox->first_made = path;
    }
    return g_mkdir_with_parents(sandbox->directory, 0755) == 0 ||
           fail_errno(error, "cannot show the checker a state at %s (--dir chooses another place)",
                      sandbox->directory);
}

Sandbox *sandbox_new(const SandboxOptions *options, GError **error)
{
    const char *directory = options->directory;
    const bool is_recorded = options->is_recorded;
    g_autofree char *unavailable = fs_explain_unavailable();
    if (unavailable) {
        error_set(error, 0, "%s", unavailable);
        return NULL;
    }
    Sandbox *sandbox = g_new0(Sandbox, 1);
    sandbox->scratch = -1;
    sandbox->launcher = (Launcher){.pid = -1, .socket = -1, .output = -1};
    sandbox->directory = g_strdup(directory);
    if (!provide_mount_point(sandbox, error)) {
        sandbox_free(sandbox);
        return NULL;
    }
    Launch start = {&sandbox->launcher, directory, options->command, -1, false, error};
    if (is_recorded)
        sandbox->watch = sync_watch_new(launch, &start);
    else
        launch(&start);
    if (start.ok && serve_device(sandbox, start.device, error)) {
        fs_observe(sandbox->fs, on_read, sandbox);
        if (is_recorded)
            watch_syncs(sandbox, directory);
        return sandbox;
    }
    fd_close(&start.device);
    sandbox_free(sandbox);
    return NULL;
}

void sandbox_free(Sandbox *sandbox)
{
    if (sandbox->watch && sandbox->fs)
        fs_disconnect(sandbox->fs); /* the watcher may be waiting for it */
    g_clear_pointer(&sandbox->watch, sync_watch_free);
    if (sandbox->recorder)
        recorder_drain(sandbox->recorder);
    g_clear_pointer(&sandbox->fs, fs_free);
    g_clear_pointer(&sandbox->backend, backend_free);
    launcher_stop(&sandbox->launcher);
    fd_close(&sandbox->scratch);
    while (sandbox->first_made && path_is_within(sandbox->directory, sandbox->first_made)) {
        rmdir(sandbox->directory);
        *strrchr(sandbox->directory, '/') = '\0';
    }
    g_free(sandbox->first_made);
    g_free(sandbox->directory);
    g_free(sandbox);
}

/* False once there is nothing more to read. */
static bool collect_output(Fd pipe, GString *output)
{
    static const char gap[] = "\n[...]\n";
    char chunk[OUTPUT_HALF];
    const ssize_t count = read(pipe, chunk, sizeof chunk);
    g_string_append_len(output, chunk, MAX(count, 0));
    const gssize excess = (gssize)output->len - 2 * (gssize)OUTPUT_HALF;
    if (count > 0 && excess > (gssize)sizeof gap) {
        g_string_erase(output, OUTPUT_HALF, excess);
        g_string_overwrite(output, OUTPUT_HALF, gap);
    }
    return count > 0;
}

static bool serve_until_end(Sandbox *sandbox, GTimeSpan timeout, GError **error)
{
    enum { DEVICE, OUTPUT, ENDED, INTERRUPT };
    const Launcher *launcher = &sandbox->launcher;
    struct pollfd events[] = {
        [DEVICE] = {fs_device(sandbox->fs), POLLIN, 0},
        [OUTPUT] = {launcher->output, POLLIN, 0},
        [ENDED] = {launcher->socket, POLLIN, 0},
        [INTERRUPT] = {interrupt_fd(), POLLIN, 0},
    };
    const int64_t deadline = g_get_monotonic_time() + timeout;
    bool is_killed = false;
    while (!events[ENDED].revents) {
        const int64_t left = deadline - g_get_monotonic_time();
        if (!is_killed && (left <= 0 || interrupt_signal())) {
            launcher_kill(launcher);
            is_killed = sandbox->run->has_timed_out = true;
            events[INTERRUPT].fd = -1;
        }
        if (poll(events, G_N_ELEMENTS(events), is_killed ? -1 : (int)MIN(left / 1000 + 1, 60000)) <=
            0)
            continue;
        if (events[DEVICE].revents && fs_serve_one(sandbox->fs) == SERVED_UNMOUNTED)
            return fail(error, "the checker unmounted the crash state");
        if (events[OUTPUT].revents)
            collect_output(launcher->output, sandbox->run->output);
    }
    if (!launcher_collect(launcher, &sandbox->run->wait_status, error))
        return false;
    /* Readahead may outlast its process, but must not outlast the tree. */
    while (collect_output(launcher->output, sandbox->run->output) ||
           fs_serve_one(sandbox->fs) == SERVED_ONE) {
    }
    errno = writer_failure(sandbox->backend->writer);
    if (errno)
        return fail_errno(error, "no room in %s for what the checker writes (set TMPDIR)",
                          g_get_tmp_dir());
    return !interrupt_signal() || fail(error, "interrupted");
}

bool sandbox_run(Sandbox *sandbox, const Tree *tree, GTimeSpan timeout, ReadObserver *observe,
                 void *observer, SandboxRun *run, GError **error)
{
    if (!fs_switch_tree(sandbox->fs, tree, error))
        return false;
    if (sandbox->recorder)
        recorder_restart(sandbox->recorder);
    *run = (SandboxRun){.output = g_string_new(NULL)};
    sandbox->run = run;
    sandbox->observe = observe;
    sandbox->observer = observer;
    launcher_run(&sandbox->launcher);
    const bool ok = serve_until_end(sandbox, timeout, error);
    sandbox->run = NULL;
    if (!ok)
        g_string_free(g_steal_pointer(&run->output), true);
    return ok;
}

Trace *sandbox_trace(Sandbox *sandbox, const Tree *tree, const char *identity, GError **error)
{
    Writer *writer = sandbox->backend->writer;
    g_autoptr(GBytes) operations = writer_contents(writer);
    g_autoptr(GBytes) file =
        operations && !writer_rewind(writer) && !writer_begin(writer, "/", identity, true) &&
                !writer_start(writer) && !writer_append_records(writer, operations) &&
                !writer_finish(writer)
            ? writer_contents(writer)
            : NULL;
    if (!file)
        error_set(error, errno, "cannot keep what the checker wrote, in %s", g_get_tmp_dir());
    return file ? trace_parse(file, tree, error) : NULL;
}
