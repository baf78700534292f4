/* A trace that has been read and verified. It never changes, so threads may share it. */
#pragma once

#include "trace/format/format.h"
#include "util/file.h"
#include "util/hash.h"

enum { MAX_OPERATIONS = 50 * 1000 * 1000 };

/* The first and the last name operation on an inode. */
typedef struct {
    Seq born, last_named;
} Life;

typedef struct {
    bool is_known; /* not in format 1 */
    uint32_t uid, gid;
    GArray *groups; /* of uint32_t: the others */
} Credentials;

typedef struct {
    Ino root;
    const char *path;
    char *link; /* the path in the tree of a link that leads there; may be NULL */
} TraceVolume;

typedef struct {
    GapKind kind;
    const char *sentence;
} Gap;

typedef struct {
    uint32_t version;
    const char *directory, *workload;
    InfoFlags flags;
    Credentials recorder;
    int64_t started;
    bool is_complete;  /* the recorder was not killed */
    char *damage;      /* NULL, or why it ends where it does though the file goes on */
    Hash id;           /* of everything in the file */
    Seq first, last;   /* `first` is that of the starting tree, and at most 1 */
    Seq killed_after;  /* 0, or where a recovery takes over from the workload */
    size_t sound_size; /* of the file, up to its last good record */
    Ino last_ino;
    uint32_t sync_count;
    uint64_t acks_size;
    char *path; /* where it can be found again; may be NULL */
    GBytes *file;
    GArray *volumes; /* of TraceVolume; the first is `directory` */
    GArray *gaps;    /* of Gap */
    GArray *ops;
    GPtrArray *sites;
    GArray *lives;     /* of Life, by inode */
    GArray *snapshots; /* of the tree, evenly spaced from cut 0 */
    Seq snapshot_spacing;
} Trace;

/* A trace that was cut short or damaged after its start gives its good prefix, with a note. */
Trace *trace_open(const char *path, GError **error);
/* `name` is for messages. `base` is NULL, or for a trace of a recovery the tree that it ran on. */
Trace *trace_open_fd(Fd fd, const char *name, const Tree *base, GError **error);
Trace *trace_parse(GBytes *file, const Tree *base, GError **error);
/* Reads only RECORD_INFO, so the trace has no operations. NULL if that cannot be read. */
Trace *trace_peek(Fd fd);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

static inline const Op *trace_op(const Trace *trace, Seq seq)
{
    return &g_array_index(trace->ops, Op, seq - trace->first);
}

/* Mapped pages arrive by offset, not in the order of the stores. So the workload never stood
 * between two of them, nor between a truncate and those that it held back. */
static inline bool trace_is_amid_stores(const Trace *trace, Seq cut)
{
    const Op *next = cut > 0 && cut < trace->last ? trace_op(trace, cut + 1) : NULL;
    return next && op_is_mapped_write(next) &&
           (next->mode == WRITE_HELD_BACK || op_is_mapped_write(trace_op(trace, cut)));
}

/* The operation's call stack, or NULL: a frame to a line, innermost first, starting with the
 * program's own code. */
static inline const char *trace_stack(const Trace *trace, const Op *op)
{
    return op->site && op->site <= trace->sites->len ? trace->sites->pdata[op->site - 1] : NULL;
}

/* Not for an inode of a recovery's base. */
static inline const Op *trace_birth(const Trace *trace, Ino ino)
{
    return trace_op(trace, g_array_index(trace->lives, Life, ino).born);
}

static inline const Tree *trace_start(const Trace *trace)
{
    return &g_array_index(trace->snapshots, Tree, 0);
}

/* Applies a patch: bare records of operations, as a writer stores them. It must outlive the tree.
 */
bool tree_patch(Tree *tree, GBytes *patch, GError **error);

/* Finds the tree after any prefix. Moving forward a little is cheapest. */
typedef struct {
    const Trace *trace;
    Seq cut;
    Tree tree;
} Cursor;

static inline Cursor cursor_new(const Trace *trace)
{
    return (Cursor){.trace = trace};
}

/* The tree with nothing lost, valid until the cursor moves. */
const Tree *cursor_seek(Cursor *cursor, Seq cut);
void cursor_clear(Cursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cursor, cursor_clear)
