#include "tests/unit/oracle.h"

#include <sys/stat.h>

#include "util/array.h"

enum { LARGEST_FILE = 5 * 4096, MAX_INODES = 32, MAX_PIECES = 64, MAX_SUBSETS = 20000 };

typedef enum {
    NAME,
    OLD_NAME,  /* its removal, in a rename of a file between directories */
    ATTRIBUTE, /* a mode, an owner or an extended one */
    BYTES,     /* within one sector */
    HOLE,      /* whole sectors */
    SIZE,      /* at least `to` */
    NEW_SIZE   /* exactly `to` */
} PieceType;

enum { KEPT, LOST };

typedef struct {
    PieceType type;
    Seq seq;
    const Op *op;
    uint64_t from, to;
    bool is_durable;
    uint64_t needs; /* a bit for each earlier piece */
    uint64_t fate;  /* KEPT, LOST, or the sector boundary where a size stops */
} Piece;

typedef struct {
    const Trace *trace;
    OracleOptions options;
    Seq cut;
    Piece pieces[MAX_PIECES];
    size_t count;
    int64_t durable_mtimes[MAX_INODES];
} Oracle;

static bool is_name(const Piece *piece)
{
    return piece->type == NAME || piece->type == OLD_NAME;
}

static uint64_t sector_start(const Oracle *oracle, uint64_t offset)
{
    return offset - offset % oracle->options.sector;
}

static uint64_t next_sector(const Oracle *oracle, uint64_t offset)
{
    return sector_start(oracle, offset) + oracle->options.sector;
}

static void add(Oracle *oracle, PieceType type, uint64_t from, uint64_t to)
{
    g_assert(oracle->count < MAX_PIECES && to <= LARGEST_FILE);
    oracle->pieces[oracle->count++] = (Piece){.type = type,
                                              .seq = oracle->cut,
                                              .op = trace_op(oracle->trace, oracle->cut),
                                              .from = from,
                                              .to = to};
}

static void add_bytes(Oracle *oracle, uint64_t from, uint64_t to)
{
    for (; from < to; from = next_sector(oracle, from))
        add(oracle, BYTES, from, MIN(to, next_sector(oracle, from)));
}

static void add_hole(Oracle *oracle, uint64_t from, uint64_t to)
{
    const uint64_t first = from ? next_sector(oracle, from - 1) : 0, end = sector_start(oracle, to);
    if (first >= end) {
        add_bytes(oracle, from, to);
        return;
    }
    add_bytes(oracle, from, first);
    add(oracle, HOLE, first, end);
    add_bytes(oracle, end, to);
}

/* Those of the operation at the cut. */
static void add_pieces(Oracle *oracle, const Tree *before)
{
    const Op *op = trace_op(oracle->trace, oracle->cut);
    const Inode *inode = tree_inode(before, op->ino);
    const uint64_t end = op->offset + op->length;
    if (op_is_name(op)) {
        add(oracle, NAME, 0, 0);
        if (op->kind == OP_RENAME && op->dir != op->new_dir && !S_ISDIR(inode->mode))
            add(oracle, OLD_NAME, 0, 0);
    } else if (op_class(op) == OP_CLASS_ATTRIBUTE) {
        add(oracle, ATTRIBUTE, 0, 0);
    } else if (op->kind == OP_TRUNCATE) {
        if (end != sector_start(oracle, end))
            add_bytes(oracle, end, MIN(inode->size, next_sector(oracle, end)));
        add(oracle, NEW_SIZE, inode->size, end);
    } else if (op->kind == OP_WRITE) {
        add_bytes(oracle, op->offset, end);
        if (end > inode->size)
            add(oracle, SIZE, inode->size, end);
    } else if (op->kind == OP_FALLOCATE) {
        if (op->mode)
            add_hole(oracle, op->offset, end);
        if (!op->mode || end <= inode->size)
            add(oracle, SIZE, inode->size, end);
    } else if (op->kind == OP_DSYNC || op->kind == OP_MSYNC) {
        /* What was synced can be read, so the file reaches that far. */
        add(oracle, SIZE, inode->size, MIN(end, inode->size));
    }
}

static bool shares_sector(const Oracle *oracle, const Piece *bytes, const Op *op)
{
    return op->offset < next_sector(oracle, bytes->from) &&
           sector_start(oracle, bytes->from) < op->offset + op->length;
}

static bool range_sync_covers(const Oracle *oracle, const Op *sync, const Piece *piece)
{
    switch (piece->type) {
    case NAME:
    case OLD_NAME:
        return false;
    case ATTRIBUTE:
        return sync->kind == OP_DSYNC && sync->mode; /* O_SYNC */
    case BYTES:
        return shares_sector(oracle, piece, sync);
    case HOLE:
        return piece->from < sync->offset + sync->length;
    case SIZE:
    case NEW_SIZE:
        return piece->to <= sync->offset + sync->length;
    }
    g_assert_not_reached();
}

/* Bytes that a failed sync met stay lost to later syncs. A later write to their sector still
 * brings them along, as it needs them. */
static bool is_synced(const Oracle *oracle, const Piece *piece, Ino ino, bool needs_fsync)
{
    for (Seq seq = piece->seq; seq <= oracle->cut; seq++) {
        const Op *op = trace_op(oracle->trace, seq);
        const bool is_on_volume = op->volume == piece->op->volume;
        if (op->kind == OP_SYNC || (op->kind == OP_SYNCFS && is_on_volume))
            return true;
        if (op->kind == OP_FAILED_SYNC && op->mode == OP_SYNCFS && is_on_volume &&
            piece->type == BYTES)
            return false;
        if (op->ino != ino)
            continue;
        if (op->kind == OP_FAILED_SYNC && piece->type == BYTES && shares_sector(oracle, piece, op))
            return false;
        if (op->kind == OP_FSYNC || (op->kind == OP_FDATASYNC && !needs_fsync))
            return true;
        if ((op->kind == OP_DSYNC || op->kind == OP_MSYNC) && range_sync_covers(oracle, op, piece))
            return true;
    }
    return false;
}

static bool is_durable(const Oracle *oracle, const Piece *piece)
{
    const Op *op = piece->op;
    if (!is_name(piece))
        return is_synced(oracle, piece, op->ino, piece->type == ATTRIBUTE);
    if (oracle->options.is_strict && (op->kind == OP_RENAME || op->kind == OP_EXCHANGE) &&
        (!is_synced(oracle, piece, op->ino, true) ||
         (op->kind == OP_EXCHANGE && !is_synced(oracle, piece, op->replaced, true))))
        return false;
    return is_synced(oracle, piece, op->new_name ? op->new_dir : op->dir, false) &&
           (piece->type == NAME || is_synced(oracle, piece, op->dir, false));
}

static bool uses(const Piece *piece, Ino dir, const char *name)
{
    const Op *op = piece->op;
    return (op->dir == dir && (!name || strcmp(op->name, name) == 0)) ||
           (piece->type == NAME && op->new_name && op->new_dir == dir &&
            (!name || strcmp(op->new_name, name) == 0));
}

/* Whether `earlier` made, or for a moved directory placed, a directory on the way to `dir`. */
static bool leads_to(const Oracle *oracle, const Piece *earlier, const Tree *tree, Ino moved,
                     Ino dir)
{
    const Op *op = earlier->op;
    const bool moves_directory = S_ISDIR(tree_inode(tree, moved)->mode);
    for (; dir != INO_ROOT; dir = moves_directory ? tree_link_of(tree, dir)->ino
                                                  : trace_birth(oracle->trace, dir)->dir)
        if ((op->ino == dir || op->replaced == dir) && (moves_directory || op->kind == OP_MKDIR))
            return true;
    return false;
}

static bool needs(const Oracle *oracle, const Piece *later, const Piece *earlier, const Tree *tree)
{
    const Op *op = later->op;
    if (!is_name(later) || !is_name(earlier))
        return later->type == BYTES && earlier->type == BYTES && op->ino == earlier->op->ino &&
               sector_start(oracle, later->from) == sector_start(oracle, earlier->from);
    const bool is_move =
        (op->kind == OP_RENAME || op->kind == OP_EXCHANGE) && op->dir != op->new_dir;
    const bool takes_old_name =
        later[1].type != OLD_NAME || later + 1 == oracle->pieces + oracle->count;
    return (op->name && uses(earlier, op->dir, op->name)) ||
           (op->new_name && uses(earlier, op->new_dir, op->new_name)) ||
           (op->kind == OP_RMDIR && uses(earlier, op->ino, NULL)) ||
           (op->kind == OP_RENAME && op->replaced && uses(earlier, op->replaced, NULL)) ||
           (is_move && takes_old_name && leads_to(oracle, earlier, tree, op->ino, op->new_dir)) ||
           (is_move && op->kind == OP_EXCHANGE &&
            leads_to(oracle, earlier, tree, op->replaced, op->dir));
}

static void replay_name(Tree *tree, const Piece *piece, bool has_old_name)
{
    const Op *op = piece->op;
    if (piece->type == NAME && op->new_name)
        tree_set_entry(tree, op->new_dir, op->new_name, op->ino);
    if (op_makes_inode(op))
        tree_set_entry(tree, op->dir, op->name, op->ino);
    else if (op->kind != OP_LINK && !has_old_name)
        tree_set_entry(tree, op->dir, op->name, op->kind == OP_EXCHANGE ? op->replaced : INO_NONE);
}

/* What is known of a byte, for garbage. */
enum { NO_DATA, ARRIVED, NEVER_ARRIVED };

static void follow_arrivals(uint8_t *arrivals, const Piece *piece)
{
    const bool is_write = piece->op->kind == OP_WRITE;
    const uint64_t from = piece->type == NEW_SIZE ? piece->to : piece->from;
    const uint64_t to = piece->type == NEW_SIZE ? LARGEST_FILE : piece->to;
    for (uint64_t at = from; piece->type != SIZE && at < to; at++)
        if (piece->fate == KEPT)
            arrivals[at] = is_write ? ARRIVED : NO_DATA;
        else if (is_write && arrivals[at] == NO_DATA)
            arrivals[at] = NEVER_ARRIVED;
}

static void add_garbage(const Oracle *oracle, Ino ino, uint8_t *bytes)
{
    uint8_t arrivals[LARGEST_FILE] = {NO_DATA};
    const Inode *start = tree_inode(trace_start(oracle->trace), ino);
    for (uint64_t at = 0; start && at < start->size; at++)
        arrivals[at] = intervals_at(start->allocation, at) == BLOCK_WRITTEN ? ARRIVED : NO_DATA;
    for (size_t i = 0; i < oracle->count; i++)
        if (oracle->pieces[i].op->ino == ino)
            follow_arrivals(arrivals, &oracle->pieces[i]);
    for (uint64_t at = 0; at < LARGEST_FILE; at++)
        if (arrivals[at] == NEVER_ARRIVED)
            bytes[at] = *stale_bytes((Range){at, LARGEST_FILE}).bytes;
}

static void replay_on_inode(Inode *inode, uint8_t *bytes, const Piece *piece)
{
    if (piece->fate != KEPT) {
        inode->size = MAX(inode->size, piece->fate == LOST ? 0 : piece->fate);
    } else if (piece->op->kind == OP_CHMOD) {
        inode->mode = (inode->mode & S_IFMT) | (piece->op->mode & ALLPERMS);
    } else if (piece->op->kind == OP_CHOWN) {
        inode->uid = piece->op->uid;
        inode->gid = piece->op->gid;
    } else if (piece->type == ATTRIBUTE) {
        inode_set_xattr(inode, op_xattr(piece->op));
    } else if (piece->type == SIZE) {
        inode->size = MAX(inode->size, piece->to);
    } else if (piece->type == NEW_SIZE) {
        inode->size = piece->to;
        memset(bytes + piece->to, 0, LARGEST_FILE - piece->to);
    } else if (piece->op->data) {
        memcpy(bytes + piece->from, op_bytes_at(piece->op, piece->from), piece->to - piece->from);
    } else {
        memset(bytes + piece->from, 0, piece->to - piece->from);
    }
}

/* The time before the first change that no fsync has covered. */
static void find_durable_mtimes(Oracle *oracle)
{
    g_auto(Cursor) cursor = cursor_new(oracle->trace);
    MAP_EACH (Inode, inode, cursor_seek(&cursor, oracle->cut)->inodes)
        oracle->durable_mtimes[inode.key] = inode.item->mtime;
    for (Seq seq = oracle->cut; seq > 0; seq--) {
        const Op *op = trace_op(oracle->trace, seq);
        const Piece time = {.type = ATTRIBUTE, .seq = seq, .op = op};
        if ((op_class(op) == OP_CLASS_CONTENT || op->kind == OP_UTIMENS) &&
            !is_synced(oracle, &time, op->ino, true))
            oracle->durable_mtimes[op->ino] =
                tree_inode(cursor_seek(&cursor, seq - 1), op->ino)->mtime;
    }
}

/* With the times lost for no file, for each one that has had a time since its creation, and for
 * all. */
static void add_with_times(const Oracle *oracle, Tree *tree, const Tree *at_cut, GHashTable *states)
{
    const Ino all = at_cut->last_ino + 1;
    for (Ino loser = INO_NONE; loser <= (oracle->options.loses_times ? all : INO_NONE); loser++) {
        const bool is_new = loser > trace_start(oracle->trace)->last_ino && loser < all;
        if (is_new && oracle->durable_mtimes[loser] == trace_birth(oracle->trace, loser)->time)
            continue;
        for (Ino ino = INO_ROOT; ino < all; ino++)
            tree_edit(tree, ino)->mtime = loser == ino || loser == all
                                              ? oracle->durable_mtimes[ino]
                                              : tree_inode(at_cut, ino)->mtime;
        g_hash_table_add(states, oracle->options.describe(tree));
    }
}

static void replay(const Oracle *oracle, const Tree *at_cut, bool with_garbage, GHashTable *states)
{
    static uint8_t bytes[MAX_INODES][LARGEST_FILE];
    g_auto(Tree) tree = tree_fork(trace_start(oracle->trace));
    for (Ino ino = INO_ACKS; ino <= at_cut->last_ino; ino++) {
        const Inode *final = tree_inode(at_cut, ino);
        const bool is_fixed = ino == INO_ACKS || S_ISLNK(final->mode);
        Inode *inode = tree_edit(&tree, ino);
        const Inode *source = is_fixed ? final : inode;
        memmove(bytes[ino], extents_view(source->content, (Range){0, LARGEST_FILE}, bytes[ino]),
                LARGEST_FILE);
        inode->size = source->size;
        if (!tree_inode(trace_start(oracle->trace), ino)) {
            const Op *birth = trace_birth(oracle->trace, ino);
            inode->mode = birth->mode;
            inode->uid = birth->uid;
            inode->gid = birth->gid;
        }
        extents_put(&inode->content, (Range){0, LARGEST_FILE}, bytes[ino]);
    }
    for (size_t i = 0; i < oracle->count; i++) {
        const Piece *piece = &oracle->pieces[i];
        if (!is_name(piece))
            replay_on_inode(tree_edit(&tree, piece->op->ino), bytes[piece->op->ino], piece);
        else if (piece->fate == KEPT)
            replay_name(&tree, piece, i + 1 < oracle->count && piece[1].type == OLD_NAME);
    }
    for (Ino ino = INO_ACKS + 1; with_garbage && ino <= at_cut->last_ino; ino++)
        add_garbage(oracle, ino, bytes[ino]);
    add_with_times(oracle, &tree, at_cut, states);
}

/* Moves on to the next subset; false after the last. */
static bool next_subset(Oracle *oracle)
{
    for (Piece *piece = oracle->pieces; piece < oracle->pieces + oracle->count; piece++) {
        if (piece->is_durable)
            continue;
        piece->fate =
            piece->fate == KEPT ? LOST : next_sector(oracle, MAX(piece->fate, piece->from));
        const bool is_size = piece->type == SIZE || piece->type == NEW_SIZE;
        if (piece->fate == LOST || (is_size && piece->fate < piece->to))
            return true;
        piece->fate = KEPT;
    }
    return false;
}

static bool is_allowed(const Oracle *oracle)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < oracle->count; i++) {
        if (oracle->pieces[i].fate == KEPT && oracle->pieces[i].needs & lost)
            return false;
        lost |= (uint64_t)(oracle->pieces[i].fate != KEPT) << i;
    }
    return true;
}

GHashTable *oracle_states(const Trace *trace, OracleOptions options)
{
    g_autoptr(GHashTable) states = state_set_new();
    g_auto(Cursor) cursor = cursor_new(trace);
    Oracle oracle = {.trace = trace, .options = options};
    unsigned subsets = 0;
    for (oracle.cut = 0; oracle.cut <= trace->last; oracle.cut++) {
        const size_t known = oracle.count;
        const Tree *before = cursor_seek(&cursor, MAX(oracle.cut - 1, 0));
        if (oracle.cut)
            add_pieces(&oracle, before);
        for (size_t i = 0; i < oracle.count; i++) {
            oracle.pieces[i].is_durable = is_durable(&oracle, &oracle.pieces[i]);
            for (size_t j = 0; i >= known && j < i; j++)
                oracle.pieces[i].needs |=
                    (uint64_t)needs(&oracle, &oracle.pieces[i], &oracle.pieces[j], before) << j;
        }
        find_durable_mtimes(&oracle);
        do {
            if (++subsets > MAX_SUBSETS)
                return NULL;
            for (int garbage = false; garbage <= options.has_garbage && is_allowed(&oracle);
                 garbage++)
                replay(&oracle, cursor_seek(&cursor, oracle.cut), garbage, states);
        } while (next_subset(&oracle));
    }
    return g_steal_pointer(&states);
}
