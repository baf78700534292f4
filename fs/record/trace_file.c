#include "fs/record/trace_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "fs/writeback/restore.h"
#include "trace/format/format.h"

#define DRAFT_PREFIX ".powercut_draft_"

static bool may_replace(const char *path, const char *as_typed, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || fail_errno(error, "cannot use %s", as_typed);
    char magic[sizeof TRACE_MAGIC] = "";
    g_auto(Fd) fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const ssize_t count = fd < 0 ? -1 : read(fd, magic, sizeof magic);
    if (count != 0 && memcmp(magic, TRACE_MAGIC, sizeof magic) != 0)
        return fail(error, "%s exists and is not a trace, so it is not replaced", as_typed);
    g_autofree char *need = restore_explain_need(fd, path);
    return !need || fail(error, "the trace %s is not replaced, since it %s", as_typed, need);
}

/* Recordings that were killed before they began leave these. */
static void remove_drafts(const char *parent)
{
    enum { RANDOM_PART = sizeof "XXXXXX" - 1 };
    g_autoptr(GDir) listing = g_dir_open(parent, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_prefix(name, DRAFT_PREFIX) ||
            strlen(name) != strlen(DRAFT_PREFIX) + RANDOM_PART)
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        struct stat status;
        /* An empty one may be about to be locked. */
        if (lstat(path, &status) == 0 && status.st_uid == geteuid() && status.st_size &&
            may_replace(path, path, NULL))
            unlink(path);
    }
}

static bool create_draft(TraceFile *file, const char *parent)
{
    remove_drafts(parent);
    g_autofree char *draft = g_build_filename(parent, DRAFT_PREFIX "XXXXXX", NULL);
    file->fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file->fd < 0)
        return false;
    file->draft = g_steal_pointer(&draft);
    flock(file->fd, LOCK_EX);
    return true;
}

bool trace_file_create(TraceFile *file, const char *path, const GArray *directories, GError **error)
{
    *file = (TraceFile){.fd = -1, .path = path_resolve(path)};
    if (directories_find(directories, file->path))
        return fail(error,
                    "the trace %s would lie in the directory that it records; put it elsewhere",
                    file->path);
    if (!may_replace(file->path, path, error))
        return false;
    /* A new inode: a campaign may still have the old one mapped, and this one may come to nothing.
     */
    g_autofree char *parent = g_path_get_dirname(file->path);
    return create_draft(file, parent) || fail_errno(error, "cannot create the trace %s", path);
}

bool trace_file_create_own(TraceFile *file, const char *spare, const GArray *directories,
                           GError **error)
{
    *file = (TraceFile){.fd = -1, .is_ours = true};
    g_autofree char *state = g_build_filename(g_get_user_state_dir(), "powercut", NULL);
    const char *homes[] = {state, spare};
    for (size_t i = 0; i < G_N_ELEMENTS(homes) && homes[i]; i++) {
        g_autofree char *home = path_resolve(homes[i]);
        if (!directories_find(directories, home) && g_mkdir_with_parents(home, S_IRWXU) == 0 &&
            create_draft(file, home)) {
            g_autofree char *unique = g_uuid_string_random();
            file->path = g_strdup_printf("%s/powercut-%s.trace", home, unique);
            return true;
        }
    }
    return fail(error,
                "there is no place for the trace: %s cannot be written, or lies in the directory "
                "that is recorded. Give -o TRACE, or --discard",
                state);
}

bool trace_file_create_nameless(TraceFile *file, const GArray *directories, GError **error)
{
    *file = (TraceFile){.fd = -1, .is_ours = true};
    g_autofree char *temporary = path_resolve(g_get_tmp_dir());
    if (directories_find(directories, temporary))
        return fail(error,
                    "the trace would lie in the directory that it records; set TMPDIR or give -o");
    file->fd = file_open_scratch(error);
    return file->fd >= 0;
}

/* Up to the root: we may just have made the directories on the way. */
static bool sync_way_to(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    const bool ok = file_sync(parent) || errno == EACCES;
    return ok && (!g_str_has_prefix(parent, g_get_user_state_dir()) || strcmp(parent, "/") == 0 ||
                  sync_way_to(parent));
}

/* Its directory has no mark, but that may have been moved away with it. */
static bool keep_pending(const char *path, GError **error)
{
    g_autofree char *kept = g_strconcat(path, ".kept-XXXXXX", NULL);
    g_auto(Fd) placeholder = g_mkstemp_full(kept, O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (placeholder < 0 || rename(path, kept) != 0)
        return fail_errno(error, "cannot keep the earlier trace %s, which was never written back",
                          path);
    note("the earlier %s was never written back, so it is kept as %s", path, kept);
    return true;
}

bool trace_file_publish(TraceFile *file, bool is_relied_on, GError **error)
{
    if (!file->path)
        return true;
    if (!may_replace(file->path, file->path, error) ||
        (restore_was_pending(file->path) && !keep_pending(file->path, error)))
        return false;
    if ((is_relied_on && fsync(file->fd) != 0) || rename(file->draft, file->path) != 0)
        return fail_errno(error, "cannot write the trace %s", file->path);
    g_clear_pointer(&file->draft, g_free);
    return !is_relied_on || sync_way_to(file->path) ||
           fail_errno(error, "cannot sync the directory of %s", file->path);
}

void trace_file_close(TraceFile *file)
{
    if (file->draft || (file->is_ours && file->path))
        unlink(file->draft ?: file->path);
    if (file->fd >= 0)
        flock(file->fd, LOCK_UN); /* a mapping of it may live on */
    fd_close(&file->fd);
    g_free(file->draft);
    g_free(file->path);
}
