#include "crashgen/sandbox/sandbox.h"

#include <poll.h>
#include <sys/wait.h>

#include "crashgen/sandbox/links.h"
#include "crashgen/sandbox/outside.h"
#include "crashgen/sandbox/owners.h"
#include "fs/recorder/call_watch.h"
#include "util/interrupt.h"

enum { OUTPUT_HALF = 16 << 10, HELPERS_TIME_TO_END = 60 * G_TIME_SPAN_SECOND };

/* A tree that the launcher has mounted. */
typedef struct {
    Sandbox *sandbox;
    Fd scratch;
    Backend *backend;
    Fs *mounts[MAX_VOLUMES];
    guint count;
    Rights rights;
    const Region *region;
} Store;

struct Sandbox {
    Launcher launcher;
    Store state, copy; /* the copy is of what lies outside the state */
    Outside *outside;
    World world;
    Links *links;
    Dangling *dangling;
    bool has_helper;
    Recorder *recorder; /* these two only if its runs are recorded */
    CallWatch *watch;
    /* Of the run under way. */
    SandboxRun *run;
    Onlooker onlooker;
};

static void on_read_of_state(void *context, const Read *read)
{
    const Sandbox *sandbox = ((const Store *)context)->sandbox;
    if (!sandbox->run)
        return;
    /* The launcher's own lookups only lead to the working directory. */
    if ((read->kind == READ_ENTRY || read->kind == READ_LISTING) &&
        read->pid != (uint32_t)sandbox->launcher.pid)
        sandbox->run->has_looked = true;
    sandbox->onlooker.observe(sandbox->onlooker.context, read);
}

static bool withholds(void *context, const Read *read)
{
    const Store *store = context;
    const Sandbox *sandbox = store->sandbox;
    if (store != &sandbox->state || !sandbox->run || !sandbox->onlooker.withholds)
        return false;
    return (read->kind == READ_STATUS && read->pid == (uint32_t)sandbox->launcher.pid) ||
           sandbox->onlooker.withholds(sandbox->onlooker.context, read);
}

static void on_read_of_copy(void *context, const Read *read)
{
    outside_load(((const Store *)context)->sandbox->outside, read);
}

static void on_name(void *context, Ino dir, const char *name)
{
    const Store *store = context;
    if (store == &store->sandbox->copy)
        dangling_note_name(store->sandbox->dangling, &store->backend->tree, dir, name);
}

static void show_as_own(void *context, struct stat *status)
{
    rights_show_as_own(&((const Store *)context)->rights, status);
}

static void on_read_link(void *context, Ino ino, uint32_t pid, Reply *reply)
{
    const Store *store = context;
    links_answer(store->sandbox->links, store->region, ino, pid, reply);
}

static bool defer(void *context, const Arrival *arrival)
{
    const Store *store = context;
    const Sandbox *sandbox = store->sandbox;
    return sandbox->run && sandbox->recorder && store == &sandbox->state &&
           recorder_defer(sandbox->recorder, arrival);
}

/* Takes the device, if all goes well. */
static bool serve_device(Store *store, Ino root, Fd *device, GError **error)
{
    Fs *fs = fs_new(store->backend, root, error);
    if (!fs)
        return false;
    store->mounts[store->count++] = fs;
    fs_set_hooks(fs,
                 (FsHooks){
                     .observe = store->region->observe,
                     .withholds = withholds,
                     .named = on_name,
                     .amend_status = store->sandbox->launcher.knows_one_user ? show_as_own : NULL,
                     .read_link = on_read_link,
                     .defer = defer,
                     .context = store,
                 });
    if (!fs_adopt(fs, *device, error))
        return false;
    *device = -1;
    return true;
}

static void store_clear(Store *store)
{
    while (store->count)
        fs_free(store->mounts[--store->count]);
    g_clear_pointer(&store->backend, backend_free);
    fd_close(&store->scratch);
    rights_clear(&store->rights);
}

static void describe(Store *store, ReadObserver *observe, Region *region)
{
    *region = (Region){.tree = &store->backend->tree, .observe = observe, .context = store};
    store->region = region;
}

static bool make_backends(Sandbox *sandbox, bool is_recorded, GError **error)
{
    Store *state = &sandbox->state, *copy = &sandbox->copy;
    state->scratch = file_open_scratch(error);
    copy->scratch = state->scratch < 0 ? -1 : file_open_scratch(error);
    if (copy->scratch < 0)
        return false;
    if (is_recorded)
        sandbox->recorder = recorder_new(state->scratch, &(RecorderOptions){0});
    state->backend =
        is_recorded ? recorder_backend(sandbox->recorder) : plain_backend_new(state->scratch);
    copy->backend = plain_backend_new(copy->scratch);
    sandbox->outside = outside_new(&copy->backend->tree, sandbox->world.directories);
    describe(state, on_read_of_state, &sandbox->world.state);
    describe(copy, on_read_of_copy, &sandbox->world.outside);
    return true;
}

typedef struct {
    Launcher *launcher;
    LauncherOptions options;
    Fd devices[MAX_VOLUMES + 1];
    bool ok;
    GError **error;
} Launch;

static void launch(void *context)
{
    Launch *it = context;
    it->ok = launcher_start(it->launcher, &it->options, it->devices, it->error);
}

static bool start_launcher(Sandbox *sandbox, const SandboxOptions *options, GError **error)
{
    Launch start = {
        .launcher = &sandbox->launcher,
        .options = {.directories = (const char *const *)sandbox->world.directories,
                    .command = options->command,
                    .helper = options->helper,
                    .shares_network = options->shares_network,
                    .has_roots_rights = sandbox->state.rights.uid == 0},
        .error = error,
    };
    const GArray *volumes = options->trace->volumes;
    for (guint i = 0; i <= volumes->len; i++)
        start.devices[i] = -1;
    if (options->is_recorded)
        sandbox->watch = call_watch_new(launch, &start);
    else
        launch(&start);
    bool ok =
        start.ok && serve_device(&sandbox->copy, INO_ROOT, &start.devices[volumes->len], error);
    for (guint i = 0; ok && i < volumes->len; i++)
        ok = serve_device(&sandbox->state, g_array_index(volumes, TraceVolume, i).root,
                          &start.devices[i], error);
    for (guint i = 0; i <= volumes->len; i++)
        fd_close(&start.devices[i]);
    return ok;
}

static void watch_syncs(Sandbox *sandbox, const GArray *volumes)
{
    for (guint i = 0; i < volumes->len; i++) {
        const char *directory = sandbox->world.directories[i];
        struct stat real = {0};
        stat(directory, &real);
        g_autofree char *inside =
            g_strdup_printf("/proc/%d/root%s", sandbox->launcher.pid, directory);
        recorder_add_volume(sandbox->recorder,
                            (Mounted){.root = g_array_index(volumes, TraceVolume, i).root,
                                      .path = inside,
                                      .real_device = real.st_dev,
                                      .real = sandbox->state.scratch});
    }
    call_watch_attach(sandbox->watch, sandbox->recorder);
}

static char **list_directories(const SandboxOptions *options)
{
    const GArray *volumes = options->trace->volumes;
    char **directories = g_new0(char *, volumes->len + 1);
    for (guint i = 0; i < volumes->len; i++)
        directories[i] =
            g_strdup(i ? g_array_index(volumes, TraceVolume, i).path : options->directory);
    return directories;
}

Sandbox *sandbox_new(const SandboxOptions *options, GError **error)
{
    g_autofree char *unavailable = fs_explain_unavailable();
    if (unavailable) {
        error_set(error, 0, "%s", unavailable);
        return NULL;
    }
    Sandbox *sandbox = g_new(Sandbox, 1);
    *sandbox = (Sandbox){
        .world.directories = list_directories(options),
        .launcher = LAUNCHER_NONE,
        .dangling = dangling_new(),
        .has_helper = options->helper != NULL,
        .state = {.sandbox = sandbox, .scratch = -1, .rights = rights_of_workload(options->trace)},
        .copy = {.sandbox = sandbox, .scratch = -1, .rights = rights_of_this_process()},
    };
    sandbox->links = links_new(&sandbox->world, &sandbox->launcher, sandbox->dangling);
    if (!make_backends(sandbox, options->is_recorded, error) ||
        !start_launcher(sandbox, options, error)) {
        sandbox_free(sandbox);
        return NULL;
    }
    if (options->is_recorded)
        watch_syncs(sandbox, options->trace->volumes);
    return sandbox;
}

void sandbox_free(Sandbox *sandbox)
{
    links_free(sandbox->links);
    for (guint i = 0; sandbox->watch && i < sandbox->state.count; i++)
        fs_disconnect(sandbox->state.mounts[i]); /* the watcher may be waiting for it */
    g_clear_pointer(&sandbox->watch, call_watch_free);
    if (sandbox->recorder) {
        recorder_release_mounts(sandbox->recorder);
        recorder_drain(sandbox->recorder);
    }
    store_clear(&sandbox->state);
    store_clear(&sandbox->copy);
    g_clear_pointer(&sandbox->outside, outside_free);
    launcher_stop(&sandbox->launcher);
    dangling_free(sandbox->dangling);
    g_strfreev(sandbox->world.directories);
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

static bool hear_launcher(Sandbox *sandbox, bool *has_ended, GError **error)
{
    LauncherEvent event;
    if (!launcher_next_event(&sandbox->launcher, &event, error))
        return false;
    if (event.kind == LAUNCHER_COVERED)
        links_note_cover(sandbox->links, event.value);
    else
        links_stop_covering(sandbox->links);
    *has_ended = event.kind == LAUNCHER_ENDED;
    if (*has_ended)
        sandbox->run->wait_status = event.value;
    return true;
}

static bool serve_until_end(Sandbox *sandbox, GTimeSpan timeout, GError **error)
{
    enum { OUTPUT, LAUNCHER, INTERRUPT, RECORDER, COPY, STATE };
    const Launcher *launcher = &sandbox->launcher;
    const Store *state = &sandbox->state;
    SandboxRun *run = sandbox->run;
    struct pollfd events[STATE + MAX_VOLUMES] = {
        [OUTPUT] = {.fd = launcher->output, .events = POLLIN},
        [LAUNCHER] = {.fd = launcher->socket, .events = POLLIN},
        [INTERRUPT] = {.fd = interrupt_fd(), .events = POLLIN},
        [RECORDER] = {.fd = -1, .events = POLLIN},
        [COPY] = {.fd = fs_device(sandbox->copy.mounts[0]), .events = POLLIN},
    };
    for (guint i = 0; i < state->count; i++)
        events[STATE + i] = (struct pollfd){.fd = fs_device(state->mounts[i]), .events = POLLIN};
    const int64_t deadline =
        g_get_monotonic_time() + timeout + (sandbox->has_helper ? HELPERS_TIME_TO_END : 0);
    Wakeup wakeup = {.fd = -1, .patience = -1};
    for (bool has_ended = false; !has_ended || wakeup.patience >= 0;) {
        if (interrupt_signal()) /* the launcher ends the run when the sandbox is freed */
            return fail(error, "interrupted");
        const int64_t left = deadline - g_get_monotonic_time();
        if (left <= 0 && !run->has_timed_out && !has_ended) {
            launcher_kill(launcher);
            run->has_timed_out = true;
        }
        const int patience = left <= 0 ? -1 : (int)MIN(left / 1000 + 1, 60000);
        events[RECORDER].fd = wakeup.fd;
        if (poll(events, STATE + state->count, wakeup.patience >= 0 ? wakeup.patience : patience) <
            0)
            continue;
        bool is_drained = true;
        for (guint i = COPY; i < STATE + state->count; i++) {
            Fs *fs = i == COPY ? sandbox->copy.mounts[0] : state->mounts[i - STATE];
            if (events[i].revents && fs_serve_one(fs) == SERVED_UNMOUNTED)
                return fail(error, "the checker unmounted the crash state");
            is_drained &= !events[i].revents;
        }
        if (sandbox->recorder)
            wakeup = recorder_advance(sandbox->recorder, is_drained);
        if (events[OUTPUT].revents)
            collect_output(launcher->output, run->output);
        if (events[LAUNCHER].revents && !hear_launcher(sandbox, &has_ended, error))
            return false;
    }
    return true;
}

static bool finish_run(Sandbox *sandbox, GError **error)
{
    while (collect_output(sandbox->launcher.output, sandbox->run->output)) {
    }
    if (sandbox->recorder)
        recorder_release_mounts(sandbox->recorder);
    /* Readahead may outlast its process, but must not outlast the tree. */
    for (guint i = 0; i < sandbox->state.count; i++)
        while (fs_serve_one(sandbox->state.mounts[i]) == SERVED_ONE) {
        }
    errno = writer_failure(sandbox->state.backend->writer)
                ?: writer_failure(sandbox->copy.backend->writer);
    if (errno)
        return fail_errno(error, "no room in %s for what the checker writes (set TMPDIR)",
                          g_get_tmp_dir());
    return outside_check(sandbox->outside, error) &&
           (!interrupt_signal() || fail(error, "interrupted"));
}

static bool renew_copy(Sandbox *sandbox, GError **error)
{
    if (!outside_is_used(sandbox->outside))
        return true;
    g_auto(Tree) empty = tree_new();
    if (!fs_switch_tree(sandbox->copy.mounts, 1, &empty, error))
        return false;
    outside_begin(sandbox->outside);
    return true;
}

bool sandbox_checks_permissions(const Sandbox *sandbox)
{
    return launcher_checks_permissions(sandbox->state.rights.uid == 0,
                                       sandbox->launcher.knows_one_user);
}

bool sandbox_run(Sandbox *sandbox, const Tree *tree, GTimeSpan timeout, Onlooker onlooker,
                 SandboxRun *run, GError **error)
{
    if (!fs_switch_tree(sandbox->state.mounts, sandbox->state.count, tree, error) ||
        !renew_copy(sandbox, error))
        return false;
    if (sandbox->recorder)
        recorder_restart(sandbox->recorder);
    *run = (SandboxRun){.output = g_string_new(NULL)};
    sandbox->run = run;
    sandbox->onlooker = onlooker;
    links_begin_run(sandbox->links);
    const int64_t started = g_get_monotonic_time();
    launcher_run(&sandbox->launcher, timeout);
    const bool ok = serve_until_end(sandbox, timeout, error) && finish_run(sandbox, error) &&
                    dangling_are_absent(sandbox->dangling, error);
    run->duration = g_get_monotonic_time() - started;
    run->has_timed_out |=
        sandbox->has_helper && run->wait_status == W_EXITCODE(HELPER_TIMED_OUT, 0);
    run->is_trial = dangling_end_run(sandbox->dangling, run->has_timed_out);
    sandbox->run = NULL;
    if (!ok)
        g_string_free(g_steal_pointer(&run->output), true);
    return ok;
}

Trace *sandbox_trace(Sandbox *sandbox, const Tree *tree, const char *identity, GError **error)
{
    Writer *writer = sandbox->state.backend->writer;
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
