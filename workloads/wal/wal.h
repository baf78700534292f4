/* A small write-ahead log with PostgreSQL's file names, locks and sequences of system calls.
 *
 * Errors are sticky: after the first, calls do nothing, and wal_check reports it. */
#pragma once

#include "crashgen/check/wal_log.h"
#include "workloads/wal/system.h"

typedef struct Policy Policy;
typedef struct Scheduler Scheduler;

typedef struct {
    const Policy *policy;
    uint64_t segment_size; /* a power of two */
    uint64_t salt;         /* in every checksum: a new one disowns what a crash left past the end */
    uint64_t recycle_ahead; /* segments past the current one that recycling may fill */
    bool archives;          /* a segment is kept until wal_archive has marked it done */
    bool preallocates;      /* a checkpoint ends by creating the next segment */
    Scheduler *scheduler;   /* NULL to let the threads run freely */
    WalSystem *system;      /* NULL for the kernel's calls in the directory */
} WalOptions;

typedef struct Wal Wal;

/* Appends from `start`, the beginning of a segment. `directory` stays the caller's. */
Wal *wal_open(Fd directory, const WalOptions *options, Lsn start);
void wal_close(Wal *wal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wal, wal_close)
bool wal_check(Wal *wal, GError **error);

/* Adds a record in memory, and returns its end. `length` is above 0. */
Lsn wal_append(Wal *wal, const void *payload, uint32_t length);
/* Ends the current segment, so that the next record opens another. */
Lsn wal_switch(Wal *wal);
/* Where the next record will begin. */
Lsn wal_end(Wal *wal);

/* One thread's open segment, like a backend's. Start it with wal_writer_new. */
typedef struct {
    Wal *wal;
    unsigned id; /* in the name of its temporary file */
    WalFile file;
    uint64_t segment;
    GTimeSpan opening_time; /* spent so far in creating and opening segments */
} WalWriter;

static inline WalWriter wal_writer_new(Wal *wal, unsigned id)
{
    return (WalWriter){.wal = wal, .id = id, .file.fd = -1};
}

static inline void wal_writer_clear(WalWriter *writer)
{
    wal_file_close(&writer->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WalWriter, wal_writer_clear)

/* Writes and syncs all that has been appended, unless another thread has got past `end` already.
 * A crash during the call leaves some prefix of the records. After it has returned true, those up
 * to `end` are as durable as the policy makes their segment's name. */
bool wal_flush(WalWriter *writer, Lsn end);

/* Marks the oldest full segment as archived. False if none was waiting. */
bool wal_archive(Wal *wal);
bool wal_has_unarchived(Wal *wal);

/* The end of a checkpoint: recycles or removes the segments before the one that holds `redo`, which
 * the caller has made durable. Returns their number. One thread at a time. */
unsigned wal_clean(Wal *wal, Lsn redo);

/* Makes archive_status, and segments 1 to `count`: zeros, and all but the last archived.
 * All is durable when it returns. */
bool wal_populate(Fd directory, uint64_t segment_size, uint64_t count, GError **error);
