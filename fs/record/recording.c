#include "fs/record/recording.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fs/fuse/fs.h"
#include "fs/record/stale.h"
#include "fs/record/sync_watch.h"
#include "trace/disk/export.h"
#include "trace/disk/import.h"
#include "util/process.h"

/* Most of a round trip is the waking of a core, so the server stays awake between requests. */
enum { SPIN_MICROSECONDS = 100, SPINS_PER_YIELD = 16 };

struct Recording {
    char *directory, *trace_path;
    bool discard, is_temporary, is_nameless;
    Fd real, trace_file, stop, unmounted;
    dev_t real_device;
    Recorder *recorder;
    Backend *backend; /* the recorder's */
    Fs *fs;
    Tree start;
    GThread *server;
};

static bool prepare_trace(Backend *backend)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&backend->mutex);
    return writer_prepare(backend->writer);
}

static void *serve(void *context)
{
    const Recording *recording = context;
    struct pollfd events[] = {{fs_device(recording->fs), POLLIN, 0}, {recording->stop, POLLIN, 0}};
    int64_t last_request = 0, last_poll = 0, spins = 0;
    while (!events[1].revents) {
        const Served served = fs_serve_one(recording->fs);
        const int64_t now = g_get_monotonic_time();
        if (served == SERVED_UNMOUNTED) {
            eventfd_write(recording->unmounted, 1);
            break;
        }
        if (served == SERVED_ONE)
            last_request = now;
        const bool is_idle = now - last_request > SPIN_MICROSECONDS;
        if (is_idle || now - last_poll > G_TIME_SPAN_MILLISECOND) {
            poll(events, G_N_ELEMENTS(events), is_idle ? -1 : 0);
            last_poll = now;
        } else if (served == SERVED_NONE && prepare_trace(recording->backend)) {
            last_request = now;
        } else if (served == SERVED_NONE && ++spins % SPINS_PER_YIELD == 0) {
            sched_yield();
        }
    }
    return NULL;
}

static void recording_free(Recording *recording)
{
    tree_clear(&recording->start);
    if (recording->recorder)
        recorder_drain(recording->recorder);
    g_clear_pointer(&recording->fs, fs_free);
    g_clear_pointer(&recording->backend, backend_free);
    fs_clear_dead_mount(recording->directory);
    if (recording->is_temporary && !recording->is_nameless)
        unlink(recording->trace_path);
    fd_close(&recording->real);
    fd_close(&recording->trace_file);
    fd_close(&recording->stop);
    fd_close(&recording->unmounted);
    g_free(recording->directory);
    g_free(recording->trace_path);
    g_free(recording);
}

static bool open_directory(Recording *recording, const char *as_typed, GError **error)
{
    g_autofree char *unavailable = fs_explain_unavailable();
    if (unavailable)
        return fail(error, "%s", unavailable);
    struct stat status;
    recording->real = open(recording->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (recording->real < 0 || fstat(recording->real, &status) != 0)
        return fail_errno(error, "cannot record in %s", as_typed);
    recording->real_device = status.st_dev;
    if (path_is_within("/proc", recording->directory))
        return fail(error, "cannot record in /, which holds other filesystems");
    if (fs_is_mounted(recording->directory))
        return fail(error, "%s is being recorded already", as_typed);
    return stale_check_unmarked(recording->real, recording->directory, error);
}

static bool create_trace(Recording *recording, const char *path, GError **error)
{
    g_autofree char *pattern = g_build_filename(g_get_tmp_dir(), "powercut-XXXXXX.trace", NULL);
    recording->trace_path = path_resolve(path ?: pattern);
    if (path_is_within(recording->trace_path, recording->directory))
        return fail(error, "the trace %s would lie in the directory that it records; %s",
                    recording->trace_path, path ? "put it elsewhere" : "set TMPDIR or give -o");
    if (path) {
        recording->trace_file = trace_file_create(path, error);
        if (recording->trace_file < 0)
            return false;
    } else {
        recording->trace_file = g_mkstemp_full(recording->trace_path, O_RDWR | O_CLOEXEC, 0600);
        /* Only `restore` needs the name. Without one, a kill leaves nothing behind. */
        recording->is_nameless =
            recording->trace_file >= 0 && recording->discard && unlink(recording->trace_path) == 0;
    }
    /* Until the recording has started, there is nothing in it to keep. */
    recording->is_temporary = recording->trace_file >= 0;
    return (recording->trace_file >= 0 &&
            (recording->discard || file_sync_parent(recording->trace_path))) ||
           fail_errno(error, "cannot create the trace %s", recording->trace_path);
}

static bool load_directory(Recording *recording, const RecordingOptions *options, GError **error)
{
    const RecorderOptions probes = {.faults = options->faults,
                                    .notes_stacks = options->notes_stacks};
    recording->recorder = recorder_new(recording->trace_file, &probes);
    Backend *backend = recording->backend = recorder_backend(recording->recorder);
    errno =
        writer_begin(backend->writer, recording->directory, options->workload, options->sees_sync);
    if (errno == 0) {
        if (!tree_import(&backend->tree, backend->writer, recording->real, recording->directory,
                         error))
            return false;
        errno = writer_start(backend->writer);
    }
    if (errno)
        return fail_errno(error, "cannot write the trace %s", recording->trace_path);
    recording->start = tree_fork(&backend->tree);
    recording->fs = fs_new(backend, error);
    return recording->fs != NULL;
}

static bool mark_and_mount(Recording *recording, GError **error)
{
    if (!recording->discard &&
        !stale_mark(recording->real, recording->directory, recording->trace_path, error))
        return false;
    if (!fs_mount(recording->fs, recording->directory, error)) {
        if (!recording->discard)
            stale_unmark(recording->real, recording->directory, NULL);
        return false;
    }
    return true;
}

/* Requests wait until start_server. */
static Recording *mount_recording(const RecordingOptions *options, GError **error)
{
    Recording *recording = g_new(Recording, 1);
    *recording = (Recording){
        .directory = fs_resolve_mount_point(options->directory),
        .discard = options->discard,
        .real = -1,
        .trace_file = -1,
        .stop = eventfd(0, EFD_CLOEXEC),
        .unmounted = eventfd(0, EFD_CLOEXEC),
    };
    if (open_directory(recording, options->directory, error) &&
        create_trace(recording, options->trace_path, error) &&
        load_directory(recording, options, error) && mark_and_mount(recording, error)) {
        recording->is_temporary = !options->trace_path;
        return recording;
    }
    recording_free(recording);
    return NULL;
}

static void start_server(Recording *recording)
{
    recording->server = g_thread_new("powercut-fs", serve, recording);
}

Recording *recording_start(const RecordingOptions *options, GError **error)
{
    Recording *recording = mount_recording(options, error);
    if (recording)
        start_server(recording);
    return recording;
}

const char *recording_directory(const Recording *recording)
{
    return recording->directory;
}

Recorder *recording_recorder(const Recording *recording)
{
    return recording->recorder;
}

Fd recording_unmounted_fd(const Recording *recording)
{
    return recording->unmounted;
}

dev_t recording_real_device(const Recording *recording)
{
    return recording->real_device;
}

/* A crash during the call leaves the mark and a durable trace, from which `restore` finishes. */
static bool write_back(Recording *recording, GError **error)
{
    const Tree *end = &recording->backend->tree;
    fsync(recording->trace_file); /* if it fails, the directory is the better copy */
    if ((end->inodes == recording->start.inodes ||
         (stale_mark_writing(recording->real, recording->directory, error) &&
          tree_export(&recording->start, end, recording->real, recording->directory, error))) &&
        stale_unmark(recording->real, recording->directory, error))
        return true;
    recording->is_temporary = false;
    g_prefix_error(error,
                   "the directory is not up to date; mend the cause, then run `powercut "
                   "restore %s`: ",
                   recording->directory);
    return false;
}

bool recording_finish(Recording *recording, Trace **trace, GError **error)
{
    fs_collect_mapped_pages(recording->directory);
    eventfd_write(recording->stop, 1);
    g_thread_join(recording->server);
    recorder_drain(recording->recorder);
    recorder_finish(recording->recorder);
    /* Still mounted, so nobody sees the directory half written. */
    bool ok = recording->discard || write_back(recording, error);
    errno = writer_failure(recording->backend->writer);
    if (ok && errno)
        ok = fail_errno(error, "the workload was refused a write, as the trace %s could not grow",
                        recording->trace_path);
    tree_clear(&recording->start);
    g_clear_pointer(&recording->fs, fs_free);
    recording->recorder = NULL;
    g_clear_pointer(&recording->backend, backend_free);
    if (ok && trace) {
        *trace = trace_open_fd(recording->trace_file, recording->trace_path, NULL, error);
        ok = *trace != NULL;
        if (ok && !recording->is_temporary)
            (*trace)->path = g_strdup(recording->trace_path);
    }
    recording_free(recording);
    return ok;
}
