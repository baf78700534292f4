#include "fs/record/recording.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fs/fuse/fs.h"
#include "fs/record/trace_file.h"
#include "fs/recorder/call_watch.h"
#include "fs/writeback/mark.h"
#include "fs/writeback/restore.h"
#include "fs/writeback/write_back.h"
#include "trace/disk/import.h"
#include "util/process.h"
#include "util/text.h"

/* Most of a round trip is the waking of a core, so the server stays awake between requests. */
enum { SPIN_MICROSECONDS = 100, SPINS_PER_YIELD = 16 };

struct Recording {
    char *directory;
    bool discard;
    TraceFile file;
    Fd real, stop, unmounted;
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
    trace_file_close(&recording->file);
    fd_close(&recording->real);
    fd_close(&recording->stop);
    fd_close(&recording->unmounted);
    g_free(recording->directory);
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
    if (fs_is_mounted(recording->directory) ||
        (flock(recording->real, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
        return fail(error, "%s is being recorded already, or restored", as_typed);
    return restore_check_not_due(recording->real, recording->directory, error);
}

static bool create_trace(Recording *recording, const RecordingOptions *options, GError **error)
{
    if (options->trace_path)
        return trace_file_create(&recording->file, options->trace_path, recording->directory,
                                 error);
    if (options->discard)
        return trace_file_create_nameless(&recording->file, recording->directory, error);
    return trace_file_create_own(&recording->file, options->spare_directory, recording->directory,
                                 error);
}

static const char *trace_name(const Recording *recording)
{
    return recording->file.path ?: g_get_tmp_dir();
}

static bool load_directory(Recording *recording, const RecordingOptions *options, GError **error)
{
    const RecorderOptions probes = {.faults = options->faults,
                                    .notes_stacks = options->notes_stacks};
    recording->recorder = recorder_new(recording->file.fd, &probes);
    Backend *backend = recording->backend = recorder_backend(recording->recorder);
    const InfoFlags flags = (options->sees_sync ? INFO_SEES_SYNC : 0) |
                            (options->discard ? INFO_DISCARDED : 0) |
                            (recording->file.is_ours ? INFO_TEMPORARY : 0);
    errno = writer_begin(backend->writer, recording->directory, options->workload, flags);
    if (errno == 0) {
        if (!tree_import(&backend->tree, backend->writer, recording->real, recording->directory,
                         error))
            return false;
        errno = writer_start(backend->writer);
    }
    if (errno)
        return fail_errno(error, "cannot write the trace %s", trace_name(recording));
    recording->start = tree_fork(&backend->tree);
    recorder_measure_against(recording->recorder, recording->real);
    recording->fs = fs_new(backend, INO_ROOT, error);
    return recording->fs != NULL;
}

static bool mark_and_mount(Recording *recording, GError **error)
{
    if (!trace_file_publish(&recording->file, !recording->discard, error))
        return false;
    if (recording->discard)
        return fs_mount(recording->fs, recording->directory, error);
    const bool is_marked = mark_set(recording->real, recording->file.path,
                                    writer_started(recording->backend->writer)) ||
                           fail_errno(error, "cannot write in %s (--discard leaves it as it is)",
                                      recording->directory);
    if (is_marked && fs_mount(recording->fs, recording->directory, error)) {
        restore_note_pending(recording->file.path, true);
        return true;
    }
    mark_remove(recording->real);
    return false;
}

/* Requests wait until start_server. */
static Recording *mount_recording(const RecordingOptions *options, GError **error)
{
    Recording *recording = g_new(Recording, 1);
    *recording = (Recording){
        .directory = fs_resolve_mount_point(options->directory),
        .discard = options->discard,
        .real = -1,
        .file.fd = -1,
        .stop = eventfd(0, EFD_CLOEXEC),
        .unmounted = eventfd(0, EFD_CLOEXEC),
    };
    if (open_directory(recording, options->directory, error) &&
        create_trace(recording, options, error) && load_directory(recording, options, error) &&
        mark_and_mount(recording, error))
        return recording;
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
static bool update_directory(Recording *recording, GError **error)
{
    fsync(recording->file.fd); /* if it fails, the directory is the better copy */
    if (write_back(&recording->start, &recording->backend->tree, recording->real,
                   recording->directory, error)) {
        restore_note_pending(recording->file.path, false);
        return true;
    }
    recording->file.is_ours = false;
    g_autofree char *word = text_shell_word(recording->directory);
    g_prefix_error(
        error,
        "the directory is not up to date; mend the cause, then run `powercut restore %s`: ", word);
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
    bool ok = recording->discard || update_directory(recording, error);
    errno = writer_failure(recording->backend->writer);
    if (ok && errno)
        ok = fail_errno(error, "the workload was refused a write, as the trace %s could not grow",
                        trace_name(recording));
    tree_clear(&recording->start);
    g_clear_pointer(&recording->fs, fs_free);
    recording->recorder = NULL;
    g_clear_pointer(&recording->backend, backend_free);
    if (ok && trace) {
        *trace = trace_open_fd(recording->file.fd, trace_name(recording), NULL, error);
        ok = *trace != NULL;
        if (ok && !recording->file.is_ours)
            (*trace)->path = g_strdup(recording->file.path);
    }
    recording_free(recording);
    return ok;
}
