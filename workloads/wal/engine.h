/* The inside of the log, for its parts and for the policies. */
#pragma once

#include <stdatomic.h>

#include "workloads/wal/scheduler.h"
#include "workloads/wal/wal.h"

#define STATUS_PREFIX "archive_status/"

struct Wal {
    WalOptions options;
    KernelSystem kernel;
    _Atomic(GError *) error;

    GMutex insert_lock; /* never held across a step */
    GByteArray *buffer; /* from the start of a page to the end of the log, without the gaps */
    GArray *switches;   /* of Lsn: where in the buffer a segment ends early */
    Lsn end;

    Lock write_lock; /* WALWriteLock */
    Lsn buffer_start;
    _Atomic Lsn flushed;

    Lock control_lock;         /* ControlFileLock: over the choice and the taking of a free name */
    _Atomic uint64_t frontier; /* the highest segment whose name is believed durable */
    atomic_bool is_batch_active;
    _Atomic uint64_t last_ready, last_done;
};

/* The system calls, each a step for the scheduler. */
void wal_fail(Wal *wal, const char *action, const char *path);
bool wal_step(Wal *wal);
bool wal_exists(Wal *wal, const char *path);
/* It is no error if it is absent. */
WalFile wal_open_file(Wal *wal, const char *path, int flags);
void wal_write(Wal *wal, WalFile file, const char *path, const void *bytes, size_t length,
               uint64_t offset);
void wal_fsync_open(Wal *wal, WalFile file, const char *path);
void wal_fdatasync_open(Wal *wal, WalFile file, const char *path);
/* Through a descriptor opened for it alone. A file that has gone needs no sync. */
void wal_fsync(Wal *wal, const char *path);
void wal_rename(Wal *wal, const char *from, const char *to);
void wal_unlink(Wal *wal, const char *path);

/* A crash during the call leaves either name. After it, the new one and the content are durable. */
void wal_rename_durably(Wal *wal, const char *from, const char *to, const char *directory);

static inline WalName segment_name(const Wal *wal, uint64_t segment)
{
    return wal_name(wal->options.segment_size, "", segment, "");
}

static inline WalName status_name(const Wal *wal, uint64_t segment, const char *suffix)
{
    return wal_name(wal->options.segment_size, STATUS_PREFIX, segment, suffix);
}

typedef enum { BARE_RENAME, DURABLE_RENAME } RenameKind;

/* Gives `path` the first free segment name from `first` to `last`. Returns it, or 0. */
uint64_t wal_install(Wal *wal, const char *path, uint64_t first, uint64_t last, RenameKind kind);
/* Opens a segment, creating it if it is missing. */
WalFile wal_open_segment(Wal *wal, uint64_t segment, unsigned creator);
/* The files of wal_populate, in a directory that has archive_status. */
void wal_make_segments(Wal *wal, uint64_t count);

/* As scheduler_observe. */
static inline uint64_t wal_observe(const Wal *wal, uint64_t value)
{
    return scheduler_observe(wal->options.scheduler, value);
}

/* Of all in the struct that threads share. Only under a scheduler. */
Hash wal_hash_memory(const Wal *wal);

/* Shared memory, each access a step. */
void wal_raise_frontier(Wal *wal, uint64_t segment);
bool wal_is_past_frontier(Wal *wal, uint64_t segment);
void wal_set_marker(Wal *wal, bool is_set);
bool wal_is_marker_set(Wal *wal);
