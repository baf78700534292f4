#include "fs/writeback/restore.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include "fs/fuse/fs.h"
#include "fs/writeback/mark.h"
#include "fs/writeback/phases.h"
#include "fs/writeback/write_back.h"
#include "util/array.h"
#include "util/text.h"

#define PENDING_XATTR "user.powercut.pending"

static char *explain_unfinished(const char *directory)
{
    g_autofree char *word = text_shell_word(directory);
    return g_strdup_printf(
        "a write-back to %s was begun, and files that were being moved may be in its " STAGING_NAME
        ".\nFinish it with `powercut restore %s TRACE`",
        directory, word);
}

bool restore_check_not_due(Fd real, const char *directory, GError **error)
{
    g_autofree char *trace_path = mark_trace_path(real);
    g_autofree char *word = text_shell_word(directory);
    if (!trace_path) {
        g_autofree char *unfinished =
            write_back_is_unfinished(real) ? explain_unfinished(directory) : NULL;
        return !unfinished || fail(error, "%s", unfinished);
    }
    const bool is_begun = faccessat(real, STAGING_NAME, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    g_autofree char *trace_word = text_shell_word(trace_path);
    g_autofree char *way_out =
        is_begun
            ? NULL
            : g_strdup_printf(", or give it up with `rm %s/" MARK_NAME " %s`", word, trace_word);
    return fail(error,
                "a recording of %s did not end, and what its workload wrote is only in %s.\nPut it "
                "in place with `powercut restore %s`%s",
                directory, trace_path, word, way_out ?: "");
}

char *restore_explain_need(Fd trace_file, const char *trace_path)
{
    if (flock(trace_file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return g_strdup("is being written by another recording");
    g_autoptr(Trace) trace = trace_peek(trace_file);
    if (!trace || trace->flags & INFO_DISCARDED)
        return NULL;
    /* The first directory is marked first, and written back last. */
    fs_clear_dead_mount(trace->directory);
    g_auto(Fd) real = open(trace->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *marked = mark_trace_path(real);
    if (!marked || (strcmp(marked, trace_path) != 0 && !mark_is_for(real, trace)))
        return NULL;
    g_autofree char *word = text_shell_word(trace->directory);
    return g_strdup_printf(
        "is the only copy of what a workload wrote: run `powercut restore %s` first", word);
}

void restore_note_pending(const char *trace_path, bool is_pending)
{
    if (is_pending)
        setxattr(trace_path, PENDING_XATTR, "", 0, 0);
    else
        removexattr(trace_path, PENDING_XATTR);
}

bool restore_was_pending(const char *trace_path)
{
    return getxattr(trace_path, PENDING_XATTR, NULL, 0) >= 0;
}

/* Opened and locked; -1 on an error. */
static Fd open_real(const char *resolved, GError **error)
{
    if (fs_is_mounted(resolved)) {
        error_set(error, 0, "%s is being recorded; it is written back when that ends", resolved);
        return -1;
    }
    Fd real = open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (real < 0) {
        error_set(error, errno, "cannot open %s", resolved);
    } else if (flock(real, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        error_set(error, 0, "%s is in use by another powercut", resolved);
        fd_close(&real);
    }
    return real;
}

static bool is_marked_for(Fd real, const Trace *trace)
{
    g_autofree char *marked = mark_trace_path(real);
    /* A copy of the directory may have lost the mark's time. */
    return mark_is_for(real, trace) ||
           (g_strcmp0(marked, trace->path) == 0 && !(trace->flags & INFO_DISCARDED));
}

/* Which of the trace's volumes the directory is; NULL on an error. */
static const TraceVolume *identify(Fd real, const char *resolved, const Trace *trace,
                                   GError **error)
{
    const TraceVolume *found = NULL;
    ARRAY_EACH (const TraceVolume, volume, trace->volumes)
        if (strcmp(volume->path, resolved) == 0 ||
            (trace->volumes->len == 1 && mark_is_for(real, trace)))
            found = volume;
    g_autofree char *marked = mark_trace_path(real);
    if (!found)
        error_set(error, 0, "%s is a trace of %s, not of %s", trace->path, trace->directory,
                  resolved);
    else if (marked && trace->version > 1 && !is_marked_for(real, trace))
        error_set(error, 0,
                  "%s is of another recording than the one that did not end, whose trace was %s",
                  trace->path, marked);
    else
        return found;
    return NULL;
}

static bool restore_other(const Trace *trace, const Tree *last, const TraceVolume *volume,
                          GError **error)
{
    fs_clear_dead_mount(volume->path);
    g_auto(Fd) real = open_real(volume->path, error);
    return real >= 0 &&
           (!is_marked_for(real, trace) ||
            write_back(trace_start(trace), last, volume->root, real, volume->path, error));
}

bool restore_directory(const char *directory, const char *trace_path, GError **error)
{
    g_autofree char *resolved = fs_resolve_mount_point(directory);
    g_auto(Fd) real = open_real(resolved, error);
    if (real < 0)
        return false;
    g_autofree char *marked = mark_trace_path(real);
    if (!marked && !write_back_is_unfinished(real)) {
        note("%s has no killed recording, so there is nothing to restore", directory);
        return true;
    }
    if (!marked && !trace_path)
        return restore_check_not_due(real, directory, error);
    g_autoptr(Trace) trace = trace_open(trace_path ?: marked, error);
    if (!trace) {
        g_prefix_error(
            error, "%s is left as it is, with its mark (give the trace's path if it has moved): ",
            directory);
        return false;
    }
    const TraceVolume *own = identify(real, resolved, trace, error);
    if (!own)
        return false;
    /* What is built on it must not outlast it. */
    if (!file_sync(trace->path) && errno != EROFS && errno != EINVAL)
        return fail_errno(error, "cannot sync %s", trace->path);
    g_auto(Cursor) cursor = cursor_new(trace);
    const Tree *last = cursor_seek(&cursor, trace->last);
    for (guint i = trace->volumes->len; i-- > 0;) {
        const TraceVolume *volume = &g_array_index(trace->volumes, TraceVolume, i);
        if (!(volume == own ? write_back(trace_start(trace), last, own->root, real, resolved, error)
                            : restore_other(trace, last, volume, error)))
            return false;
    }
    restore_note_pending(trace->path, false);
    if (trace->flags & INFO_TEMPORARY && !trace_path && !trace->damage)
        unlink(trace->path);
    return true;
}
