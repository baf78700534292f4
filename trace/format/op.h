/* One recorded operation. Operations name inodes, so a write follows its file through a rename. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "trace/tree/tree.h"
#include "util/clock.h"

/* An operation's place in its trace, from 1. Those that build the starting tree are below 1.
 * As a cut: the last operation before the power fails. */
typedef int32_t Seq;
#define SEQ_NEVER INT32_MAX

enum { MIN_SECTOR = 512, MAX_WRITE = 1 << 20 };

/* The numbers are stored in traces. Each comment lists the fields in use. */
typedef enum {
    OP_CREATE = 1, /* dir, name, ino, mode, uid, gid; a file, a FIFO or a socket */
    OP_MKDIR,      /* as create */
    OP_SYMLINK,    /* as create; data and length are the target */
    OP_LINK,       /* ino, its name (dir, name) unless it has none, new_dir, new_name */
    OP_UNLINK,     /* ino, dir, name */
    OP_RMDIR,      /* as unlink */
    OP_RENAME,     /* as link */
    OP_EXCHANGE,   /* as link */
    OP_WRITE,      /* ino, offset, length, data (NULL for zeros); mode is a WriteKind */
    OP_TRUNCATE,   /* ino; length is the new size */
    OP_FALLOCATE,  /* ino, offset, length; mode has the FALLOC_FL flags */
    OP_CHMOD,      /* ino, mode */
    OP_CHOWN,      /* ino, uid, gid */
    OP_UTIMENS,    /* ino; offset is the access time and length the modification time */
    OP_FSYNC,      /* ino */
    OP_FDATASYNC,  /* ino */
    OP_DSYNC,      /* ino, offset, length: the end of an O_DSYNC write; mode is 1 for O_SYNC */
    OP_MSYNC,      /* ino, offset, length; also for an fsync of a range through io_uring */
    OP_SYNC,
    OP_SYNCFS,      /* ino is the root of its volume */
    OP_ACK,         /* as a write at the end of INO_ACKS */
    OP_FAILED_SYNC, /* ino, error, and the offset and length that it should have covered */
    OP_SETXATTR,    /* ino; data and length are the attribute's name, a NUL, and its value */
    OP_REMOVEXATTR, /* the same, with no value */
    OP_TMPFILE,     /* as create, with no name */
    OP_VOLUME, /* as mkdir in the root; data is the path of a link that leads there, if one does */
    OP_SYNC_FILE_RANGE, /* ino, offset, length; mode has the SYNC_FILE_RANGE flags */
} OpKind;

typedef enum {
    WRITE_CALLED,
    WRITE_MAPPED,
    WRITE_HELD_BACK, /* mapped, and stored to before the truncate that it follows */
} WriteKind;

enum { OP_KIND_BITS = 5 };

/* What an operation bears on. Switches over this, or over OpKind, have no default branch, so the
 * compiler names each place where a new one needs a decision. */
typedef enum {
    OP_CLASS_NAME,
    OP_CLASS_NAMELESS, /* makes an inode that has no name yet */
    OP_CLASS_CONTENT,
    OP_CLASS_ATTRIBUTE,
    OP_CLASS_TIMES,
    OP_CLASS_SYNC,
    OP_CLASS_FAILED_SYNC,
    OP_CLASS_WRITEBACK, /* starts or awaits the writing of pages, and promises nothing */
    OP_CLASS_ACK,
} OpClass;

typedef struct {
    OpKind kind;
    uint32_t pid; /* the thread, as strace -f shows it; 0 if the kernel does not tell */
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
    Ino volume;        /* the root of the one that it is in */
    uint32_t shape;    /* equal for operations of one kind on names that differ only in numbers */
} Op;

/* A row of the table of kinds, in kinds.c. */
typedef struct {
    const char *name; /* NULL for a number that is no kind */
    OpClass class;
    bool makes_inode, has_new_name, has_range, has_data, syncs_all;
    int (*admit)(const Tree *tree, const Op *op);
    void (*apply)(Tree *tree, const Op *op);       /* NULL if it changes nothing */
    void (*describe)(GString *text, const Op *op); /* what follows its paths; may be NULL */
} OpType;

extern const OpType op_types[1 << OP_KIND_BITS];

static inline bool op_kind_is_known(unsigned number)
{
    return number < G_N_ELEMENTS(op_types) && op_types[number].name;
}

static inline const char *op_kind_name(OpKind kind)
{
    return op_types[kind].name;
}

/* 0 if there is no such kind. */
OpKind op_kind_named(const char *name);

/* 0 if the operation can be applied, else the errno that a filesystem would give. The filesystem
 * and the reader share these rules, so a trace from elsewhere can describe nothing that a mount
 * could not have recorded. */
int tree_admit(const Tree *tree, const Op *op);
/* The operation must have passed tree_admit. */
void tree_apply(Tree *tree, const Op *op);

static inline OpClass op_class(const Op *op)
{
    return op_types[op->kind].class;
}

static inline bool op_is_name(const Op *op)
{
    return op_class(op) == OP_CLASS_NAME;
}

static inline bool op_makes_inode(const Op *op)
{
    return op_types[op->kind].makes_inode;
}

static inline bool op_has_new_name(const Op *op)
{
    return op_types[op->kind].has_new_name;
}

static inline bool op_is_sync(const Op *op)
{
    return op_class(op) == OP_CLASS_SYNC;
}

static inline bool op_has_range(const Op *op)
{
    return op_types[op->kind].has_range;
}

static inline bool op_syncs_range(const Op *op)
{
    return op_is_sync(op) && op_has_range(op);
}

static inline bool op_syncs_all(const Op *op)
{
    return op_types[op->kind].syncs_all;
}

/* Pages that were stored to through a mapping, in no known order. */
static inline bool op_is_mapped_write(const Op *op)
{
    return op->kind == OP_WRITE && op->mode != WRITE_CALLED;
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

/* Of a setxattr, or with a NULL value of a removexattr. */
Xattr op_xattr(const Op *op);
/* The data of the operation that sets or removes this. */
GBytes *xattr_pack(Xattr xattr);
/* Others, such as SELinux's labels, belong to the machine and not to the file. */
bool xattr_is_recordable(const char *name);

bool op_fallocate_zeroes(const Op *op);
bool op_fallocate_grows(const Op *op);
