#include "fs/record/recording.h"

#include <fcntl.h>
#include <poll.h>

#include "fs/record/bypass.h"
#include "fs/record/server.h"
#include "fs/record/trace_file.h"
#include "fs/recorder/call_watch.h"
#include "fs/writeback/mark.h"
#include "fs/writeback/restore.h"
#include "fs/writeback/write_back.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/text.h"

struct Recording {
    GArray *directories; /* of Directory */
    bool discard, watches_calls;
    TraceFile file;
    Recorder *recorder;
    Backend *backend; /* the recorder's */
    Tree start;
    Bypass *bypass;
    Server *server;
};

static void unmount(Recording *recording)
{
    ARRAY_EACH (Directory, directory, recording->directories)
        if (directory->fs) {
            g_clear_pointer(&directory->fs, fs_free);
            fs_clear_dead_mount(directory->path);
        }
}

static void recording_free(Recording *recording)
{
    unmount(recording);
    tree_clear(&recording->start);
    g_clear_pointer(&recording->backend, backend_free);
    g_clear_pointer(&recording->bypass, bypass_free);
    trace_file_close(&recording->file);
    g_array_unref(recording->directories);
    g_free(recording);
}

static bool open_directories(Recording *recording, const RecordingOptions *options, GError **error)
{
    g_autofree char *unavailable = fs_explain_unavailable();
    if (unavailable)
        return fail(error, "%s", unavailable);
    bool ok = directories_add(recording->directories, options->directory, error);
    for (char **other = options->other_directories; ok && other && *other; other++)
        ok = directories_add(recording->directories, *other, error);
    return ok;
}

static bool create_trace(Recording *recording, const RecordingOptions *options, GError **error)
{
    if (options->trace_path)
        return trace_file_create(&recording->file, options->trace_path, recording->directories,
                                 error);
    if (options->discard)
        return trace_file_create_nameless(&recording->file, recording->directories, error);
    return trace_file_create_own(&recording->file, options->spare_directory, recording->directories,
                                 error);
}

static const char *trace_name(const Recording *recording)
{
    return recording->file.path ?: g_get_tmp_dir();
}

static bool load_directories(Recording *recording, const RecordingOptions *options, GError **error)
{
    const RecorderOptions probes = {.faults = options->faults,
                                    .notes_stacks = options->notes_stacks,
                                    .holds_requests = options->holds_requests};
    recording->recorder = recorder_new(recording->file.fd, &probes);
    Backend *backend = recording->backend = recorder_backend(recording->recorder);
    const InfoFlags flags =
        INFO_SEES_SYNC | (options->discard ? INFO_DISCARDED : 0) |
        (recording->file.is_ours ? INFO_TEMPORARY : 0) |
        (options->faults && faults_have_failures(options->faults) ? INFO_HAS_FAILURES : 0);
    errno = writer_begin(backend->writer, recording_directory(recording), options->workload, flags);
    if (errno == 0) {
        if (!directories_import(recording->directories, backend, recording->file.path, error))
            return false;
        errno = writer_start(backend->writer);
    }
    recording->start = tree_fork(&backend->tree);
    return errno == 0 || fail_errno(error, "cannot write the trace %s", trace_name(recording));
}

static bool defer(void *recording, const Arrival *arrival)
{
    return recorder_defer(((Recording *)recording)->recorder, arrival);
}

static void canary_written(void *recording, Ino volume)
{
    recorder_canary_written(((Recording *)recording)->recorder, volume);
}

static void observe(void *context, const Read *read)
{
    Recording *recording = context;
    const Inode *inode =
        read->kind == READ_DATA ? tree_inode(&recording->backend->tree, read->ino) : NULL;
    if (inode && S_ISLNK(inode->mode))
        bypass_note_link(recording->bypass, &recording->backend->tree, read->ino);
}

static bool mount_directory(Recording *recording, Directory *directory, GError **error)
{
    directory->fs = fs_new(recording->backend, directory->root, error);
    if (!directory->fs)
        return false;
    fs_set_hooks(directory->fs,
                 (FsHooks){.observe = observe,
                           .defer = defer,
                           .canary_written = recording->watches_calls ? NULL : canary_written,
                           .context = recording});
    return fs_mount(directory->fs, directory->path, error);
}

static bool mark_directories(const Recording *recording, GError **error)
{
    ARRAY_EACH (const Directory, directory, recording->directories)
        if (!mark_set(directory->real, recording->file.path,
                      writer_started(recording->backend->writer)))
            return fail_errno(error, "cannot write in %s (--discard leaves it as it is)",
                              directory->path);
    restore_note_pending(recording->file.path, true);
    return true;
}

static bool mark_and_mount(Recording *recording, GError **error)
{
    if (!trace_file_publish(&recording->file, !recording->discard, error))
        return false;
    bool ok = recording->discard || mark_directories(recording, error);
    recording->bypass = bypass_new(recording->directories);
    /* The first goes last, so whoever waits for it finds them all. */
    for (guint i = recording->directories->len; ok && i-- > 0;)
        ok =
            mount_directory(recording, &g_array_index(recording->directories, Directory, i), error);
    if (ok || recording->discard)
        return ok;
    ARRAY_EACH (const Directory, directory, recording->directories)
        mark_remove(directory->real);
    restore_note_pending(recording->file.path, false);
    return false;
}

Recording *recording_start(const RecordingOptions *options, GError **error)
{
    Recording *recording = g_new(Recording, 1);
    *recording = (Recording){.directories = directories_new(),
                             .discard = options->discard,
                             .file.fd = -1,
                             .watches_calls = options->starts_workload && call_watch_is_possible()};
    if (!open_directories(recording, options, error) || !create_trace(recording, options, error) ||
        !load_directories(recording, options, error) || !mark_and_mount(recording, error)) {
        recording_free(recording);
        return NULL;
    }
    ARRAY_EACH (const Directory, directory, recording->directories)
        recorder_add_volume(recording->recorder, (Mounted){.root = directory->root,
                                                           .path = directory->path,
                                                           .link = directory->link,
                                                           .real_device = directory->device,
                                                           .real = directory->real});
    if (!recording->watches_calls)
        recorder_start_canary(recording->recorder);
    recording->server = server_start(recording->directories, recording->recorder);
    return recording;
}

const char *recording_directory(const Recording *recording)
{
    return g_array_index(recording->directories, Directory, 0).path;
}

Recorder *recording_recorder(const Recording *recording)
{
    return recording->recorder;
}

bool recording_watches_calls(const Recording *recording)
{
    return recording->watches_calls;
}

static const Directory *find_unmounted(const Recording *recording)
{
    ARRAY_EACH (const Directory, directory, recording->directories)
        if (!fs_is_mounted(directory->path))
            return directory;
    return NULL;
}

static void wait_for(Fd fd, short event)
{
    struct pollfd ends[] = {{.fd = interrupt_fd(), .events = POLLIN}, {.fd = fd, .events = event}};
    while (poll(ends, G_N_ELEMENTS(ends), -1) < 0) {
    }
}

void recording_wait_for_end(Recording *recording)
{
    g_auto(Fd) mounts = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    const Directory *unmounted = find_unmounted(recording);
    for (; !unmounted && !interrupt_signal(); unmounted = find_unmounted(recording))
        wait_for(mounts, POLLPRI);
    if (!unmounted)
        return;
    recorder_release_mounts(recording->recorder); /* or the canary would keep it alive */
    wait_for(fs_device(unmounted->fs), 0);
}

/* A crash during the call leaves marks and a durable trace, from which `restore` finishes. */
static bool update_directories(Recording *recording, GError **error)
{
    fsync(recording->file.fd); /* if it fails, the directory is the better copy */
    for (guint i = recording->directories->len; i-- > 0;) {
        const Directory *directory = &g_array_index(recording->directories, Directory, i);
        if (write_back(&recording->start, &recording->backend->tree, directory->root,
                       directory->real, directory->path, error))
            continue;
        recording->file.is_ours = false;
        g_autofree char *word = text_shell_word(recording_directory(recording));
        g_prefix_error(
            error,
            "the directory is not up to date; mend the cause, then run `powercut restore %s`: ",
            word);
        return false;
    }
    restore_note_pending(recording->file.path, false);
    return true;
}

bool recording_finish(Recording *recording, Trace **trace, GError **error)
{
    Recorder *recorder = recording->recorder;
    recorder_release_mounts(recorder);
    recorder_collect_pages(recorder);
    server_stop(recording->server);
    recorder_drain(recorder);
    recorder_name_sites(recorder);
    bypass_check_directories(recording->bypass, recorder, &recording->start);
    /* Still mounted, so nobody sees a directory half written. */
    bool ok = recording->discard || update_directories(recording, error);
    unmount(recording);
    bypass_check_links(recording->bypass, recorder, recording->file.fd);
    writer_finish(recording->backend->writer);
    if (!recording->discard && !recording->file.is_ours)
        fsync(recording->file.fd);
    errno = writer_failure(recording->backend->writer);
    if (ok && errno)
        ok = fail_errno(error, "the workload was refused a write, as the trace %s could not grow",
                        trace_name(recording));
    tree_clear(&recording->start);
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
