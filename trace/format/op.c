#include "trace/format/op.h"

#include <fcntl.h>

enum { SECOND = 1000000000 };

static const char *const names[OP_KINDS] = {
    [OP_CREATE] = "create",
    [OP_MKDIR] = "mkdir",
    [OP_SYMLINK] = "symlink",
    [OP_LINK] = "link",
    [OP_UNLINK] = "unlink",
    [OP_RMDIR] = "rmdir",
    [OP_RENAME] = "rename",
    [OP_EXCHANGE] = "exchange",
    [OP_WRITE] = "write",
    [OP_TRUNCATE] = "truncate",
    [OP_FALLOCATE] = "fallocate",
    [OP_CHMOD] = "chmod",
    [OP_CHOWN] = "chown",
    [OP_UTIMENS] = "utimens",
    [OP_FSYNC] = "fsync",
    [OP_FDATASYNC] = "fdatasync",
    [OP_DSYNC] = "dsync",
    [OP_MSYNC] = "msync",
    [OP_SYNC] = "sync",
    [OP_SYNCFS] = "syncfs",
    [OP_ACK] = "ack",
    [OP_FAILED_SYNC] = "failed-sync",
};

const char *op_kind_name(OpKind kind)
{
    return names[kind];
}

OpKind op_kind_named(const char *name)
{
    for (OpKind kind = OP_CREATE; kind < OP_KINDS; kind++)
        if (g_ascii_strcasecmp(name, names[kind]) == 0)
            return kind;
    return 0;
}

bool op_fallocate_zeroes(const Op *op)
{
    return op->mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
}

bool op_fallocate_grows(const Op *op)
{
    return !(op->mode & FALLOC_FL_KEEP_SIZE);
}

int64_t op_time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return time_from_timespec(now);
}

int64_t time_from_timespec(struct timespec time)
{
    const int64_t limit = INT64_MAX / SECOND - 1;
    return CLAMP(time.tv_sec, -limit, limit) * SECOND + time.tv_nsec;
}

struct timespec time_to_timespec(int64_t time)
{
    return (struct timespec){time / SECOND - (time % SECOND < 0),
                             (time % SECOND + SECOND) % SECOND};
}
