/* The FUSE filesystem: serves a tree, and commits every change to a writer.
 *
 * It records a workload, and it shows a crash state to a checker. One thread serves it. */
#pragma once

#include "fs/process/actors.h"
#include "fs/record/faults.h"
#include "fs/stacks/stacks.h"
#include "trace/format/writer.h"

/* Something that a program learnt about the tree. */
typedef enum { READ_ATTRIBUTES, READ_ENTRY, READ_LISTING, READ_DATA } ReadKind;

typedef struct {
    ReadKind kind;
    Ino ino;
    uint32_t pid;
    Range range;      /* of READ_DATA */
    const char *name; /* of READ_ENTRY; valid during the call only */
} Read;

typedef void ReadObserver(void *context, const Read *read);

typedef struct {
    GMutex mutex; /* held while a request is served; guards all below */
    Tree tree;
    Writer *writer;
    Fd storage; /* the writer's file */
    struct fuse_session *session;
    uint32_t epoch; /* in every node id, so that the kernel never takes one tree for another */

    /* Set by the owner before serving; each may be NULL. */
    Actors *actors;
    Stacks *stacks;
    Injector *injector;
    ReadObserver *observe;
    void *observer;
    GHashTable *root_names; /* filled with the names that the kernel may have cached */

    /* Private to fs/. */
    GHashTable *listings;      /* those that are open */
    GHashTable *synced_writes; /* by thread: an O_DSYNC write whose fsync is still to come */
    GHashTable *mapped;        /* inodes that have been written through mmap */
    GThreadPool *sync_inspector;
    GHashTable *refusals; /* those that were said aloud */
    uint8_t *buffer;
    void *request;
} Fs;

/* `storage` is an empty file, and stays the caller's. The tree is empty. */
Fs *fs_new(Fd storage, GError **error);
/* Unmounts, too. */
void fs_free(Fs *fs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fs, fs_free)

bool fs_mount(Fs *fs, const char *path, GError **error);
/* Takes over a /dev/fuse that was mounted elsewhere. */
bool fs_adopt(Fs *fs, Fd device, GError **error);

typedef enum { SERVED_ONE, SERVED_NONE, SERVED_UNMOUNTED } Served;

/* Every request, waiting or to come, fails from now on. */
void fs_disconnect(Fs *fs);
/* Never waits: poll fs_device for that. */
Served fs_serve_one(Fs *fs);
Fd fs_device(const Fs *fs);

/* Serves a fork of `tree` from now on. No process may be using the mount. */
bool fs_switch_tree(Fs *fs, const Tree *tree, GError **error);

/* With the mutex held: stamps the operation and commits it. Returns 0 or an errno. */
int fs_commit(Fs *fs, uint32_t pid, Op op, bool is_caller_waiting);

/* What to tell someone who cannot open /dev/fuse; NULL if they can. */
char *fs_explain_unavailable(void);
