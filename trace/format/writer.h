/* Appends to a trace file. A record is in the file when the call returns, so it survives a kill
 * of powercut. Syncing the file is up to its owner. */
#pragma once

#include "trace/format/format.h"
#include "util/file.h"

typedef struct Writer Writer;

/* `fd` is an empty file, which the writer does not take over. */
Writer *writer_new(Fd fd);
/* Trees that the writer's operations were applied to must be cleared first. */
void writer_free(Writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_free)

Fd writer_fd(const Writer *writer);

/* These return 0 or an errno, and on an error leave the file and the tree as they were. */
int writer_begin(Writer *writer, const char *directory, const char *workload, InfoFlags flags);
int writer_start(Writer *writer);
int writer_name_actor(Writer *writer, uint32_t pid, const char *name);
int writer_name_site(Writer *writer, uint32_t site, const char *stack);
int writer_note_gap(Writer *writer, GapKind kind, const char *sentence);
/* Copies in what another writer has appended. */
int writer_append_records(Writer *writer, GBytes *records);
/* Appends an operation that `tree` admits, and applies it. */
int writer_commit(Writer *writer, Tree *tree, const Op *op);
int writer_finish(Writer *writer);

/* For idle moments: readies the file, a little at a time, so that the next record needs no system
 * call. False if there is nothing to do. */
bool writer_prepare(Writer *writer);

/* The time in RECORD_INFO. */
int64_t writer_started(const Writer *writer);
/* The first error of the file itself, such as a full disk, or 0. */
int writer_failure(const Writer *writer);
/* A copy of all that was appended; NULL with errno set if it cannot be read. */
GBytes *writer_contents(const Writer *writer);
/* Empties the file, for use as scratch space. */
int writer_rewind(Writer *writer);
