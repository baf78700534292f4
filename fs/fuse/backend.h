/* What stands behind the filesystem: a tree, and whoever decides what becomes of each change. */
#pragma once

#include <sys/statvfs.h>

#include "trace/format/writer.h"

/* How a change reached the filesystem. */
typedef enum {
    BY_CALL,               /* its thread waits for the answer */
    BY_SYNCED_CALL,        /* the same, with O_DSYNC or O_SYNC: a sync of the file follows */
    BY_SYNCED_DIRECT_CALL, /* with O_DIRECT too: if it is asynchronous, no sync follows */
    BY_WRITEBACK,          /* of mapped pages; the thread may be anywhere by now */
} Origin;

/* A request that waits for its answer. */
typedef struct Reply Reply;
/* From any thread, once. `refusal` is 0 or an errno. */
void reply_send(Reply *reply, int refusal);
void reply_send_link(Reply *reply, const char *target);

typedef struct Backend Backend;

/* Each is called with the mutex held. Operations come with their pid set. */
typedef struct {
    /* Applies a change to the tree, and may shorten a write. Returns 0 or an errno. */
    int (*change)(Backend *backend, Op *op, Origin origin);
    void (*sync)(Backend *backend, Op op, Reply *reply); /* NULL if it ignores them */
    void (*open)(Backend *backend, uint32_t pid, Reply *reply);
    /* Hears what the filesystem does not support. `what` is a constant. */
    void (*refused)(Backend *backend, uint32_t pid, const char *what);
    /* Returns 0 or an errno. */
    int (*measure_room)(Backend *backend, Ino volume, struct statvfs *room);
    void (*free)(Backend *backend);
} BackendMethods;

struct Backend {
    const BackendMethods *methods;
    bool wants_file_opens; /* each costs a round trip */
    GMutex mutex;          /* held while a request is served; guards all below */
    bool wants_next_walk;  /* through the directory of the name that is being given */
    Tree tree;
    Writer *writer; /* holds the bytes that the tree points to */
};

/* With an empty tree. `storage` is an empty file, and stays the caller's. */
void backend_init(Backend *backend, const BackendMethods *methods, Fd storage);
/* Every filesystem on it must be freed first. */
void backend_free(Backend *backend);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backend, backend_free)

/* One that applies each change, and does no more. */
Backend *plain_backend_new(Fd storage);
