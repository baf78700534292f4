/* What the parts of a write-back share. Private to this folder.
 *
 * Errors are sticky: after the first, the walks stop, and the phase does not count as done. */
#pragma once

#include <sys/stat.h>

#include "trace/tree/tree.h"
#include "util/file.h"

#define STAGING_NAME RESERVED_PREFIX "write-back"

typedef struct {
    const Tree *before, *after;
    const char *path;
    Ino volume;
    Fd root;
    Fd staging;      /* -1 until it is needed, as a full disk may have no room for it at first */
    bool is_resumed; /* an earlier attempt may have left files half written */
    GHashTable *touched; /* the inodes that changed, and the directories above them */
    GError *error;
} WriteBack;

/* A name in one of the trees, and the real directory that it would be in: -1 if that is out of
 * reach. */
typedef struct {
    Fd dir;
    Ino dir_ino, ino;
    const char *name;
    const Inode *old, *new; /* `old` is NULL for an inode that the workload made */
} Entry;

/* write_back.c */

/* False, with the error set from errno, unless `ok`. */
bool expect(WriteBack *job, bool ok, const Entry *entry);
/* As the user knows it. */
char *entry_path(const WriteBack *job, const Entry *entry);
Entry root_entry(const WriteBack *job);

typedef void EntryVisitor(WriteBack *job, const Entry *entry, void *context);
/* Visits the touched entries that a directory has in `tree`. `fd` is the real one, or -1. */
void visit_entries(WriteBack *job, const Tree *tree, Ino dir, Fd fd, EntryVisitor *visit,
                   void *context);

/* Whether the name leads to the inode in both trees. */
bool entry_stays(const WriteBack *job, const Entry *entry);
/* Whether the workload did more to the inode than change its names. */
bool entry_is_edited(const Entry *entry);
bool entry_gains_a_name(const WriteBack *job, const Entry *entry);

/* real.c */

/* What is there under a name. */
typedef struct {
    Fd dir;
    char name[NAME_MAX + 1];
    bool exists, is_mount;
    struct statx status; /* with the mode that it had before we unlocked it */
} Real;

Real real_find(WriteBack *job, const Entry *entry, Fd dir, const char *name);
bool real_is_directory(const Real *real);
bool real_is_same_file(const Real *a, const Real *b);
bool real_is_ours(const Real *real);
/* Whether it has the inode's type and bytes. */
bool real_has_content(WriteBack *job, const Entry *entry, const Real *real, const Inode *inode);
/* Whether it has those, and its attributes and modification time too. */
bool real_equals(WriteBack *job, const Entry *entry, const Real *real, const Inode *inode);
/* Whether nobody else has changed what the workload's edit would replace, or our right to. */
bool real_may_be_edited(WriteBack *job, const Entry *entry, const Real *real);

/* Gives its owner every right, if that is us and we lack one of `access`. */
void real_unlock(WriteBack *job, const Entry *entry, const Real *real, int access);
void real_relock(WriteBack *job, const Entry *entry, const Real *real);
/* After the workload's mode has been set, which may be just what unlocking had made it. */
void real_keep_mode(const WriteBack *job, const Entry *entry, const Real *real);
/* Unlocks a directory for a walk, and opens it. -1 if it is no directory, or is a mount. */
Fd real_enter(WriteBack *job, const Entry *entry, const Real *real);

/* staging.c */

/* The forms in which an inode can wait for its names. */
typedef enum {
    STAGED_ORIGINAL, /* the real one, taken from its old name */
    STAGED_COPY,     /* made from the trace */
    STAGED_STAND_IN, /* a directory in place of one that has gone, for what the workload put there
                      */
} Staged;

/* Where that is, or would be. */
Real staged_find(WriteBack *job, const Entry *entry, Staged form);
/* The same, once the staging directory has been made. */
Real staged_prepare(WriteBack *job, const Entry *entry, Staged form);

typedef enum { PHASE_TAKE_AWAY, PHASE_UPDATE, PHASE_PLACE, PHASES } Phase;

Fd staging_open(Fd root);
bool staging_has_done(Fd staging, Phase phase);
/* Syncs the filesystem, then notes it. */
void staging_note_done(WriteBack *job, Phase phase);
/* After the last phase: removes all but the note that it was done. False with errno set. */
bool staging_empty(Fd staging);
bool staging_remove(Fd root, Fd staging);

/* A mode from before an unlocking, by the real inode. The note is durable when the call returns. */
void staging_note_mode(WriteBack *job, const Entry *entry, const Real *real);
void staging_forget_mode(const WriteBack *job, uint64_t real_inode);
bool staging_recall_mode(const WriteBack *job, uint64_t real_inode, uint32_t *mode);

/* Conflicts are told in the end, with those that an earlier attempt met. */
void staging_note_conflict(WriteBack *job, const Entry *entry, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void staging_tell_conflicts(const WriteBack *job);

/* One file each. */
void survey(WriteBack *job);
void take_names_away(WriteBack *job);
void update_inodes(WriteBack *job);
void place_names(WriteBack *job);
