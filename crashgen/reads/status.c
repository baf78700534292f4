#include "crashgen/reads/status.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "fs/process/blocked_call.h"

/* Past this many in a run, nothing more is withheld. */
enum { MOST_EXTRA_REQUESTS = 32 };

typedef enum { STATUS_WITHHELD = 1, STATUS_GIVEN } Given;

/* What a system call can tell its caller of the files that it meets. */
typedef enum { TELLS_NOTHING, TELLS_SIZE, TELLS_STATUS_OF_LAST, TELLS_ALL } Disclosure;

/* The kernel goes by its own copy of an open file's size. */
static Disclosure disclosure_of_open(uint64_t flags)
{
    return flags & O_TRUNC && !(flags & O_PATH) ? TELLS_NOTHING : TELLS_SIZE;
}

static Disclosure disclosure_of(const BlockedCall *call)
{
    switch (call->number) {
#ifdef __x86_64__
    case SYS_access:
    case SYS_mkdir:
    case SYS_readlink:
    case SYS_rename:
    case SYS_renameat:
    case SYS_rmdir:
    case SYS_unlink:
#endif
    case SYS_chdir:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_fchdir:
    case SYS_mkdirat:
    case SYS_readlinkat:
    case SYS_renameat2:
    case SYS_unlinkat:
        return TELLS_NOTHING;
#ifdef __x86_64__
    case SYS_open:
        return disclosure_of_open(call->arguments[1]);
#endif
    case SYS_openat:
        return disclosure_of_open(call->arguments[2]);
    case SYS_lseek:
    case SYS_pread64:
    case SYS_read:
    case SYS_readv:
        return TELLS_SIZE;
#ifdef __x86_64__
    case SYS_lstat:
    case SYS_stat:
#endif
#ifdef SYS_newfstatat
    case SYS_newfstatat:
#endif
        return TELLS_STATUS_OF_LAST;
    case SYS_statx:
        return call->arguments[2] & AT_STATX_DONT_SYNC ? TELLS_ALL : TELLS_STATUS_OF_LAST;
    default:
        return TELLS_ALL;
    }
}

static Disclosure disclosure_to(uint32_t thread)
{
    g_auto(Fd) file = blocked_call_open(thread);
    BlockedCall call;
    return file >= 0 && blocked_call_read(file, &call) ? disclosure_of(&call) : TELLS_ALL;
}

static Hash habit_key(Ino ino)
{
    return HASH_OF(READ_STATUS, ino);
}

static void convict(gpointer thread, gpointer directory, gpointer guard)
{
    StatusGuard *self = guard;
    g_hash_table_insert(self->inodes, directory, GINT_TO_POINTER(STATUS_GIVEN));
    self->observe(self->context, &(Read){.kind = READ_STATUS, .ino = GPOINTER_TO_UINT(directory)});
}

/* A directory may be only on the way of a stat. If it is the end, a request for its status follows
 * the lookup. If it is not, the kernel checks its permissions and then looks into it. */
static bool may_be_on_the_way(StatusGuard *self, const Read *read)
{
    if (!read->is_of_entry && self->checks_permissions)
        g_hash_table_insert(self->suspects, GUINT_TO_POINTER(read->pid),
                            GUINT_TO_POINTER(read->ino));
    return read->is_of_entry || self->checks_permissions;
}

static bool can_withhold(StatusGuard *self, const Read *read, bool is_directory)
{
    switch (disclosure_to(read->pid)) {
    case TELLS_NOTHING:
        return true;
    case TELLS_SIZE:
        self->observe(self->context, &(Read){.kind = READ_SIZE, .ino = read->ino});
        return !self->ignores_times;
    case TELLS_STATUS_OF_LAST:
        return is_directory && may_be_on_the_way(self, read);
    case TELLS_ALL:
        break;
    }
    return false;
}

static bool is_worth_withholding(const StatusGuard *self, Ino ino, mode_t mode)
{
    return (S_ISREG(mode) || (S_ISDIR(mode) && !self->ignores_times)) &&
           self->extra_requests < MOST_EXTRA_REQUESTS && changes_touch_status(self->changes, ino) &&
           !habits_include(self->habits, habit_key(ino), self->run);
}

bool status_guard_withholds(StatusGuard *self, const Tree *tree, const Read *read)
{
    if (!self->inodes) {
        self->inodes = g_hash_table_new(NULL, NULL);
        self->suspects = g_hash_table_new(NULL, NULL);
    }
    gpointer thread = GUINT_TO_POINTER(read->pid), ino = GUINT_TO_POINTER(read->ino), suspect;
    if (g_hash_table_steal_extended(self->suspects, thread, NULL, &suspect))
        convict(thread, suspect, self);
    const int before = GPOINTER_TO_INT(g_hash_table_lookup(self->inodes, ino));
    const Inode *inode = tree_inode(tree, read->ino);
    if (!before && !(inode && is_worth_withholding(self, read->ino, inode->mode)))
        return false;
    const bool withholds = before != STATUS_GIVEN && self->extra_requests++ < MOST_EXTRA_REQUESTS &&
                           can_withhold(self, read, S_ISDIR(inode->mode));
    g_hash_table_insert(self->inodes, ino,
                        GINT_TO_POINTER(withholds ? STATUS_WITHHELD : STATUS_GIVEN));
    return withholds;
}

void status_guard_note_lookup(StatusGuard *self, const Read *read)
{
    gpointer thread = GUINT_TO_POINTER(read->pid);
    if (self->suspects &&
        g_hash_table_lookup(self->suspects, thread) == GUINT_TO_POINTER(read->ino))
        g_hash_table_remove(self->suspects, thread);
}

static void note_habit(gpointer ino, gpointer given, gpointer habits)
{
    habits_note(habits, habit_key(GPOINTER_TO_UINT(ino)), GPOINTER_TO_INT(given) == STATUS_GIVEN);
}

void status_guard_clear(StatusGuard *self)
{
    if (!self->inodes)
        return;
    g_hash_table_foreach(self->suspects, convict, self);
    g_hash_table_foreach(self->inodes, note_habit, self->habits);
    g_clear_pointer(&self->suspects, g_hash_table_unref);
    g_clear_pointer(&self->inodes, g_hash_table_unref);
}
