#include "fs/record/stale.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "fs/fuse/fs.h"
#include "trace/disk/export.h"
#include "trace/format/trace.h"
#include "util/mounts.h"

/* A symbolic link, since that is made in one step. */
#define MARK_NAME ".powercut-recording"
/* Beside it once the directory is no longer as it was at the start. */
#define WRITING_NAME ".powercut-writing"

bool stale_mark(Fd real, const char *directory, const char *trace_path, GError **error)
{
    return (symlinkat(trace_path, real, MARK_NAME) == 0 && fsync(real) == 0) ||
           fail_errno(error, "cannot write in %s (--discard leaves it as it is)", directory);
}

bool stale_mark_writing(Fd real, const char *directory, GError **error)
{
    return ((mknodat(real, WRITING_NAME, S_IFREG, 0) == 0 || errno == EEXIST) &&
            fsync(real) == 0) ||
           fail_errno(error, "cannot write in %s", directory);
}

bool stale_unmark(Fd real, const char *directory, GError **error)
{
    struct stat before;
    if (fstat(real, &before) != 0)
        return fail_errno(error, "cannot read %s", directory);
    /* The mode and the times are the workload's, and the mark must not disturb them. */
    const bool is_unlocked = !(before.st_mode & S_IWUSR) && fchmod(real, S_IRWXU) == 0;
    const bool ok = (file_remove_all(real, WRITING_NAME) && fsync(real) == 0 &&
                     file_remove_all(real, MARK_NAME)) ||
                    fail_errno(error, "cannot remove %s/" MARK_NAME, directory);
    if (is_unlocked)
        fchmod(real, before.st_mode & ALLPERMS);
    futimens(real, (const struct timespec[]){before.st_atim, before.st_mtim});
    return ok && (fsync(real) == 0 || fail_errno(error, "cannot sync %s", directory));
}

static char *marked_trace(Fd real)
{
    char path[PATH_MAX];
    const ssize_t length = readlinkat(real, MARK_NAME, path, sizeof path);
    return length < 0 ? NULL : g_strndup(path, (size_t)length);
}

bool stale_check_unmarked(Fd real, const char *directory, GError **error)
{
    g_autofree char *trace_path = marked_trace(real);
    return !trace_path ||
           fail(error,
                "a recording of %s was killed, and what its workload wrote is only in %s.\n"
                "Put it in place with `powercut restore %s`, or give it up with `rm %s/" MARK_NAME
                "`",
                directory, trace_path, directory, directory);
}

static bool remove_all_but_mark(Fd real)
{
    g_autoptr(GPtrArray) names = file_list(real);
    for (guint i = 0; names && i < names->len; i++)
        if (strcmp(names->pdata[i], MARK_NAME) != 0 && strcmp(names->pdata[i], WRITING_NAME) != 0 &&
            !file_remove_all(real, names->pdata[i]))
            return false;
    return names != NULL;
}

bool stale_restore(const char *directory, const char *trace_path, GError **error)
{
    g_autofree char *resolved = fs_resolve_mount_point(directory);
    g_auto(Fd) real = open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (real < 0)
        return fail_errno(error, "cannot open %s", directory);
    g_autofree char *marked = marked_trace(real);
    if (!marked) {
        note("%s has no killed recording, so there is nothing to restore", directory);
        return true;
    }
    g_autoptr(GError) damage = NULL;
    g_autoptr(Trace) trace = trace_open(trace_path ?: marked, &damage);
    if (!trace && (trace_path || damage->code || faccessat(real, WRITING_NAME, F_OK, 0) == 0))
        return fail(error, "%s", damage->message);
    if (!trace) { /* a power cut took the part of it that was not synced yet */
        note("%s\n%s stays as it was before the recording", damage->message, directory);
        return stale_unmark(real, resolved, error);
    }
    if (strcmp(trace->directory, resolved) != 0)
        return fail(error, "%s is a trace of %s, not of %s", trace_path ?: marked, trace->directory,
                    resolved);
    /* It may have been written back in part, so nothing in it can be built on. */
    if (!file_sync(trace_path ?: marked) || !stale_mark_writing(real, resolved, NULL) ||
        !remove_all_but_mark(real))
        return fail_errno(error, "cannot clear %s", directory);
    g_auto(Cursor) cursor = cursor_new(trace);
    return tree_export(NULL, cursor_seek(&cursor, trace->last), real, resolved, error) &&
           stale_unmark(real, resolved, error);
}
