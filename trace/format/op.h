/* One recorded operation. Operations name inodes, so a write follows its file through a rename. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "trace/tree/extents.h"

typedef uint32_t Ino;
enum { INO_NONE, INO_ROOT, INO_ACKS };

/* An operation's place in its trace, from 1. Those that build the starting tree are below 1.
 * As a cut: the last operation before the power fails. */
typedef int32_t Seq;
#define SEQ_NEVER INT32_MAX

enum { MIN_SECTOR = 512, MAX_WRITE = 1 << 20, MAX_DEPTH = 256 };
#define MAX_FILE_SIZE ((uint64_t)1 << 44)

#define ACKS_NAME ".powercut-acks"

/* The numbers are stored in traces. Each comment lists the fields in use. */
typedef enum {
    OP_CREATE = 1, /* dir, name, ino, mode, uid, gid; a file, a FIFO or a socket */
    OP_MKDIR,      /* as create */
    OP_SYMLINK,    /* as create; data and length are the target */
    OP_LINK,       /* ino, its name (dir, name), new_dir, new_name */
    OP_UNLINK,     /* ino, dir, name */
    OP_RMDIR,      /* as unlink */
    OP_RENAME,     /* as link */
    OP_EXCHANGE,   /* as link */
    OP_WRITE,      /* ino, offset, length, data (NULL for zeros) */
    OP_TRUNCATE,   /* ino; length is the new size */
    OP_FALLOCATE,  /* ino, offset, length; mode has the FALLOC_FL flags */
    OP_CHMOD,      /* ino, mode */
    OP_CHOWN,      /* ino, uid, gid */
    OP_UTIMENS,    /* ino; offset is the access time and length the modification time */
    OP_FSYNC,      /* ino */
    OP_FDATASYNC,  /* ino */
    OP_DSYNC,      /* ino, offset, length: the end of an O_DSYNC write; mode is 1 for O_SYNC */
    OP_MSYNC,      /* ino, offset, length */
    OP_SYNC,
    OP_SYNCFS,
    OP_ACK,         /* as a write at the end of INO_ACKS */
    OP_FAILED_SYNC, /* ino, error, and the offset and length that it should have covered */
    OP_KINDS
} OpKind;

enum { OP_KIND_BITS = 5 };

typedef struct {
    OpKind kind;
    uint32_t pid; /* the thread, as strace -f shows it; 0 for the kernel's own writeback */
    Ino ino, dir, new_dir;
    uint32_t mode, uid, gid;
    uint64_t offset, length;
    int64_t time; /* nanoseconds since 1970 */
    const char *name, *new_name;
    const uint8_t *data;
    uint32_t site;  /* its call stack; 0 if that was not noted */
    uint32_t error; /* of a sync that was made to fail: its errno */
    /* Not stored, but worked out when a trace is read. */
    const char *actor; /* the name of `pid` */
    Ino replaced;      /* what new_name was before */
    uint32_t shape;    /* equal for operations of one kind on names that differ only in numbers */
} Op;

const char *op_kind_name(OpKind kind);
/* 0 if there is no such kind. */
OpKind op_kind_named(const char *name);

static inline bool op_is_name(const Op *op)
{
    return op->kind <= OP_EXCHANGE;
}

static inline bool op_makes_inode(const Op *op)
{
    return op->kind <= OP_SYMLINK;
}

static inline bool op_has_new_name(const Op *op)
{
    return op->kind == OP_LINK || op->kind == OP_RENAME || op->kind == OP_EXCHANGE;
}

static inline bool op_is_sync(const Op *op)
{
    return op->kind >= OP_FSYNC && op->kind <= OP_SYNCFS;
}

static inline bool op_syncs_range(const Op *op)
{
    return op->kind == OP_DSYNC || op->kind == OP_MSYNC;
}

static inline bool op_syncs_all(const Op *op)
{
    return op->kind == OP_SYNC || op->kind == OP_SYNCFS;
}

static inline bool op_has_range(const Op *op)
{
    return op->kind == OP_WRITE || op->kind == OP_FALLOCATE || op_syncs_range(op);
}

static inline Range op_range(const Op *op)
{
    return (Range){op->offset, op->offset + op->length};
}

/* What the operation puts at `offset`, which lies in its range; NULL for zeros. */
static inline const uint8_t *op_bytes_at(const Op *op, uint64_t offset)
{
    return op->data ? op->data + (offset - op->offset) : NULL;
}

bool op_fallocate_zeroes(const Op *op);
bool op_fallocate_grows(const Op *op);

int64_t op_time_now(void);
/* Times beyond the years 1678 to 2262 are clamped, as filesystems clamp to their own range. */
int64_t time_from_timespec(struct timespec time);
struct timespec time_to_timespec(int64_t time);
