/* The FUSE filesystem: serves a backend's tree, and hands it every change. One thread serves it. */
#pragma once

#include <sys/stat.h>

#include "fs/fuse/backend.h"

/* Something that a program learnt about the tree. */
typedef enum {
    READ_ATTRIBUTES, /* the mode, the owner and the extended ones */
    READ_SIZE,
    READ_STATUS,    /* the rest of what stat gives, and the size */
    READ_TRUNCATED, /* nothing, but the program has dropped all bytes after `range` */
    READ_REMNANT,   /* what of the status outlasts a truncation to nothing */
    READ_ENTRY,
    READ_LISTING,
    READ_DATA,
} ReadKind;

typedef struct {
    ReadKind kind;
    Ino ino;
    uint32_t pid;
    Range range;      /* of READ_DATA and READ_TRUNCATED */
    const char *name; /* of READ_ENTRY; valid during the call only */
    bool is_of_entry; /* of READ_STATUS: it comes along with a name */
} Read;

typedef void ReadObserver(void *context, const Read *read);
/* Is asked about readahead and READ_STATUS, which the kernel fetches in case a program wants them.
 * If true, no program learns them without a further request, and they are not observed now. */
typedef bool ReadWithholder(void *context, const Read *read);

typedef struct Fs Fs;

/* It shows the volume whose root is `root`. Several may serve one backend, from one thread. */
Fs *fs_new(Backend *backend, Ino root, GError **error);
/* Unmounts, too. */
void fs_free(Fs *fs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fs, fs_free)

typedef enum {
    ARRIVAL_OTHER,
    ARRIVAL_WALK,   /* a step of a path's walk or an open, during which the kernel holds no lock */
    ARRIVAL_CHANGE, /* of any kind but those below */
    ARRIVAL_TRUNCATE, /* the kernel holds back the file's writeback until it is answered */
    ARRIVAL_LINK,     /* its inode is the one that gets the name */
    ARRIVAL_DIRECT_WRITE,
    ARRIVAL_ACK,
    ARRIVAL_SYNC,
    ARRIVAL_WRITEBACK, /* of mapped pages */
} ArrivalKind;

/* A request that has been read, and not yet handled. */
typedef struct {
    ArrivalKind kind;
    Ino ino;
    uint32_t pid, size;
    Fs *fs;
    const void *bytes;
} Arrival;

/* A copy that outlives the hook. */
Arrival *arrival_keep(const Arrival *arrival);
/* Handles it, and frees. With the backend's mutex held. */
void arrival_handle(Arrival *kept);
void arrival_free(Arrival *kept);

/* An unlisted file of one page in the root, outside the tree, for fs/recorder/canary.h. */
#define CANARY_NAME RESERVED_PREFIX "canary"
#define INO_CANARY UINT32_MAX
/* With a canary, this many releases of a directory go unanswered until the canary gets an fsync.
 * Nobody waits for them, and meanwhile the kernel counts the mount as congested. */
enum { CONGESTION_THRESHOLD = 32 };

/* A say in what programs learn. Each may be NULL, and is called with the backend's mutex held. */
typedef struct {
    /* Hears of every read before it is answered, and may still add entries to the tree. */
    ReadObserver *observe;
    ReadWithholder *withholds;
    /* Hears that a name has been made, or given to another file. */
    void (*named)(void *context, Ino dir, const char *name);
    void (*amend_status)(void *context, struct stat *status);
    /* Is asked each time that a link is read or followed, and answers with reply_send_link. */
    void (*read_link)(void *context, Ino ino, uint32_t pid, Reply *reply);
    /* True if it has kept the request for later. */
    bool (*defer)(void *context, const Arrival *arrival);
    /* Hears that the kernel has written the canary, which exists only if this is set. */
    void (*canary_written)(void *context, Ino volume);
    void *context;
} FsHooks;

/* Before it is served. */
void fs_set_hooks(Fs *fs, FsHooks hooks);

bool fs_mount(Fs *fs, const char *path, GError **error);
/* Takes over a /dev/fuse that was mounted elsewhere. */
bool fs_adopt(Fs *fs, Fd device, GError **error);

typedef enum { SERVED_ONE, SERVED_NONE, SERVED_UNMOUNTED } Served;

/* Every request, waiting or to come, fails from now on. */
void fs_disconnect(Fs *fs);
/* Never waits: poll fs_device for that. */
Served fs_serve_one(Fs *fs);
Fd fs_device(const Fs *fs);

/* These, all of one backend, serve a fork of `tree` from now on. No process may be using them. */
bool fs_switch_tree(Fs *const *volumes, guint count, const Tree *tree, GError **error);

/* Whether one of ours is mounted on this resolved path. */
bool fs_is_mounted(const char *directory);
/* Removes a mount there whose server is gone. */
void fs_clear_dead_mount(const char *directory);
/* path_resolve, after clearing a dead mount on the path. */
char *fs_resolve_mount_point(const char *directory);

/* What to tell someone who cannot open /dev/fuse; NULL if they can. */
char *fs_explain_unavailable(void);
