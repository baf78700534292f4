/* The staging directory holds the inodes that wait for a name, and notes on how far the work is. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/xattr.h>
#include <stdio.h>

#include "fs/writeback/mark.h"
#include "fs/writeback/phases.h"
#include "trace/disk/xattrs.h"
#include "util/text.h"

#define CONFLICTS_NAME "conflicts"

static const char *const done_names[PHASES] = {
    [PHASE_TAKE_AWAY] = "taken-away", [PHASE_UPDATE] = "updated", [PHASE_PLACE] = "placed"};

Fd staging_open(Fd root)
{
    return openat(root, STAGING_NAME, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A crash leaves it or not. After the call it is durable. */
static bool staging_make(WriteBack *job)
{
    if (job->staging >= 0)
        return true;
    const Entry root = root_entry(job);
    g_auto(Unlocked) unlocked = directory_unlock(job->root);
    if (!expect(job, mkdirat(job->root, STAGING_NAME, S_IRWXU) == 0, &root))
        return false;
    job->staging = staging_open(job->root);
    /* Or the copies made in it would inherit what belongs to the root's own files. */
    const Xattr no_acl = {.name = XATTR_NAME_POSIX_ACL_DEFAULT};
    return expect(job,
                  job->staging >= 0 && real_xattr_write(job->staging, ".", no_acl) &&
                      fsync(job->root) == 0,
                  &root);
}

/* To leave its parent a directory must be writable, but to change its name there it need not be. */
static bool waits_in_place(const WriteBack *job, const Entry *entry, Staged form)
{
    const Edge *old = tree_link_of(job->before, entry->ino),
               *new = tree_link_of(job->after, entry->ino);
    return form == STAGED_ORIGINAL && S_ISDIR(entry->new->mode) && old && new &&
           old->ino == new->ino && entry->old->uid != geteuid();
}

Real staged_find(WriteBack *job, const Entry *entry, Staged form)
{
    static const char *const prefixes[] = {[STAGED_ORIGINAL] = RESERVED_PREFIX "moved-",
                                           [STAGED_COPY] = "copy-",
                                           [STAGED_STAND_IN] = "stand-in-"};
    char name[32];
    snprintf(name, sizeof name, "%s%u", prefixes[form], entry->ino);
    return real_find(job, entry, waits_in_place(job, entry, form) ? entry->dir : job->staging,
                     name);
}

Real staged_prepare(WriteBack *job, const Entry *entry, Staged form)
{
    staging_make(job);
    return staged_find(job, entry, form);
}

bool staging_has_done(Fd staging, Phase phase)
{
    return staging >= 0 && faccessat(staging, done_names[phase], F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

void staging_note_done(WriteBack *job, Phase phase)
{
    const Entry root = root_entry(job);
    if (staging_make(job))
        expect(job,
               syncfs(job->root) == 0 &&
                   mknodat(job->staging, done_names[phase], S_IFREG, 0) == 0 &&
                   fsync(job->staging) == 0,
               &root);
}

bool staging_empty(Fd staging)
{
    g_autoptr(GPtrArray) names = file_list(staging);
    /* Every original has its names by now. A directory is never emptied, all the same. */
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (strcmp(name, done_names[PHASE_PLACE]) != 0 && unlinkat(staging, name, 0) != 0 &&
            (errno != EISDIR || unlinkat(staging, name, AT_REMOVEDIR) != 0))
            return false;
    }
    return names && fsync(staging) == 0;
}

bool staging_remove(Fd root, Fd staging)
{
    return (unlinkat(staging, done_names[PHASE_PLACE], 0) == 0 || errno == ENOENT) &&
           unlinkat(root, STAGING_NAME, AT_REMOVEDIR) == 0;
}

typedef struct {
    char text[32];
} NoteName;

static NoteName mode_note_name(uint64_t real_inode)
{
    NoteName name;
    snprintf(name.text, sizeof name.text, "mode-%" PRIu64, real_inode);
    return name;
}

/* A symbolic link, since that is made in one step. */
void staging_note_mode(WriteBack *job, const Entry *entry, const Real *real)
{
    char mode[16];
    snprintf(mode, sizeof mode, "%o", real->status.stx_mode);
    const NoteName name = mode_note_name(real->status.stx_ino);
    if (!staging_make(job))
        return;
    unlinkat(job->staging, name.text, 0);
    expect(job, symlinkat(mode, job->staging, name.text) == 0 && fsync(job->staging) == 0, entry);
}

void staging_forget_mode(const WriteBack *job, uint64_t real_inode)
{
    if (job->staging >= 0)
        unlinkat(job->staging, mode_note_name(real_inode).text, 0);
}

bool staging_recall_mode(const WriteBack *job, uint64_t real_inode, uint32_t *mode)
{
    char text[16] = "";
    if (job->staging < 0 ||
        readlinkat(job->staging, mode_note_name(real_inode).text, text, sizeof text - 1) <= 0)
        return false;
    *mode = (uint32_t)strtoul(text, NULL, 8);
    return true;
}

void staging_note_conflict(WriteBack *job, const Entry *entry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = entry_path(job, entry);
    g_autofree char *sentence = g_strconcat(path, " ", what, NULL);
    g_autofree char *line = text_escape(sentence, -1, ESCAPE_ONE_LINE);
    if (!staging_make(job))
        return;
    g_auto(Fd) log = openat(job->staging, CONFLICTS_NAME, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC,
                            S_IRUSR | S_IWUSR);
    expect(job, log >= 0 && dprintf(log, "%s\n", line) > 0, entry);
}

void staging_tell_conflicts(const WriteBack *job)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/" CONFLICTS_NAME, job->staging);
    g_autofree char *log = NULL;
    if (job->staging < 0 || !g_file_get_contents(path, &log, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = lines; *line; line++)
        if (**line && g_hash_table_add(told, *line))
            note("%s", *line);
}
