#include "tests/unit/oracle.h"

#include <sys/stat.h>

#include "util/array.h"

enum {
    SECTOR = 4096,
    LARGEST_FILE = 5 * SECTOR,
    MAX_INODES = 32,
    MAX_PIECES = 64,
    MAX_SUBSETS = 20000
};

typedef enum { NAME, OLD_NAME, BYTES, HOLE, SIZE, NEW_SIZE } PieceType;

typedef struct {
    PieceType type;
    Seq seq;
    const Op *op;
    uint64_t from, to;
    bool is_durable;
    uint64_t needs; /* a bit for each earlier piece */
    uint64_t fate;  /* 0 kept, 1 lost, above that the sector boundary where a size stops */
} Piece;

typedef struct {
    const Trace *trace;
    bool is_strict;
    Seq cut;
    Piece pieces[MAX_PIECES];
    size_t count;
} Oracle;

static void add(Oracle *oracle, PieceType type, Seq seq, uint64_t from, uint64_t to)
{
    g_assert(oracle->count < MAX_PIECES);
    oracle->pieces[oracle->count++] = (Piece){type, seq, trace_op(oracle->trace, seq), from, to};
}

static void add_bytes(Oracle *oracle, Seq seq, uint64_t from, uint64_t to)
{
    for (; from < to; from = (from / SECTOR + 1) * SECTOR)
        add(oracle, BYTES, seq, from, MIN(to, (from / SECTOR + 1) * SECTOR));
}

static void add_pieces(Oracle *oracle, Seq seq, const Tree *before)
{
    const Op *op = trace_op(oracle->trace, seq);
    const Inode *inode = tree_inode(before, op->ino);
    const uint64_t end = op->offset + op->length,
                   inner = (op->offset + SECTOR - 1) / SECTOR * SECTOR;
    if (op_is_name(op)) {
        add(oracle, NAME, seq, 0, 0);
        if (op->kind == OP_RENAME && op->dir != op->new_dir && !S_ISDIR(inode->mode))
            add(oracle, OLD_NAME, seq, 0, 0);
    } else if (op->kind == OP_TRUNCATE) {
        if (end % SECTOR)
            add_bytes(oracle, seq, end, MIN(inode->size, (end / SECTOR + 1) * SECTOR));
        add(oracle, NEW_SIZE, seq, inode->size, end);
    } else if (op->kind == OP_FALLOCATE && op->mode && inner < end / SECTOR * SECTOR) {
        add_bytes(oracle, seq, op->offset, inner);
        add(oracle, HOLE, seq, inner, end / SECTOR * SECTOR);
        add_bytes(oracle, seq, end / SECTOR * SECTOR, end);
        if (end <= inode->size)
            add(oracle, SIZE, seq, inode->size, end);
    } else if (op->kind == OP_WRITE || op->kind == OP_FALLOCATE) {
        if (op->kind == OP_WRITE || op->mode)
            add_bytes(oracle, seq, op->offset, end);
        if (op->kind == OP_WRITE ? end > inode->size : !op->mode || end <= inode->size)
            add(oracle, SIZE, seq, inode->size, end);
    } else if (op->kind == OP_DSYNC) {
        add(oracle, SIZE, seq, end, end);
    }
}

static bool is_synced(const Oracle *oracle, const Piece *piece, Ino ino, bool needs_fsync)
{
    for (Seq seq = piece->seq; seq <= oracle->cut; seq++) {
        const Op *op = trace_op(oracle->trace, seq);
        if (op_syncs_all(op))
            return true;
        if (op->ino != ino)
            continue;
        const uint64_t end = op->offset + op->length;
        const bool in_range = piece->from / SECTOR >= op->offset / SECTOR &&
                              piece->from / SECTOR <= (end - 1) / SECTOR;
        const bool is_covered = piece->type == BYTES
                                    ? in_range
                                    : (piece->type == HOLE ? piece->from < end : piece->to <= end);
        if (op->kind == OP_FSYNC || (op->kind == OP_FDATASYNC && !needs_fsync) ||
            (op->kind == OP_DSYNC && piece->type >= BYTES && is_covered))
            return true;
    }
    return false;
}

static bool is_durable(const Oracle *oracle, const Piece *piece)
{
    const Op *op = piece->op;
    if (piece->type >= BYTES)
        return is_synced(oracle, piece, op->ino, false);
    if (oracle->is_strict && (op->kind == OP_RENAME || op->kind == OP_EXCHANGE) &&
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
    if (later->type >= BYTES || earlier->type >= BYTES)
        return later->type == BYTES && earlier->type == BYTES && op->ino == earlier->op->ino &&
               later->from / SECTOR == earlier->from / SECTOR;
    const bool is_move =
        (op->kind == OP_RENAME || op->kind == OP_EXCHANGE) && op->dir != op->new_dir;
    const bool takes_old_name =
        later[1].type != OLD_NAME || later + 1 == oracle->pieces + oracle->count;
    return uses(earlier, op->dir, op->name) ||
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

static void replay_content(Inode *inode, uint8_t *bytes, const Piece *piece)
{
    if (piece->fate) {
        inode->size = MAX(inode->size, piece->fate > 1 ? piece->fate : 0);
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

static char *replay(const Oracle *oracle, const Tree *at_cut)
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
        inode->mode = final->mode;
        extents_put(&inode->content, (Range){0, LARGEST_FILE}, bytes[ino]);
    }
    for (size_t i = 0; i < oracle->count; i++) {
        const Piece *piece = &oracle->pieces[i];
        if (piece->type >= BYTES)
            replay_content(tree_edit(&tree, piece->op->ino), bytes[piece->op->ino], piece);
        else if (!piece->fate)
            replay_name(&tree, piece, i + 1 < oracle->count && piece[1].type == OLD_NAME);
    }
    return tree_dump(&tree);
}

/* Moves on to the next subset; false after the last. */
static bool next_subset(Oracle *oracle)
{
    for (Piece *piece = oracle->pieces; piece < oracle->pieces + oracle->count; piece++) {
        if (piece->is_durable)
            continue;
        piece->fate = piece->fate ? (MAX(piece->fate, piece->from) / SECTOR + 1) * SECTOR : 1;
        if (piece->fate == 1 || (piece->type >= SIZE && piece->fate < piece->to))
            return true;
        piece->fate = 0;
    }
    return false;
}

static bool is_allowed(const Oracle *oracle)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < oracle->count; i++) {
        if (!oracle->pieces[i].fate && oracle->pieces[i].needs & lost)
            return false;
        lost |= (uint64_t)(oracle->pieces[i].fate != 0) << i;
    }
    return true;
}

GHashTable *oracle_states(const Trace *trace, bool is_strict)
{
    g_autoptr(GHashTable) states = state_set_new();
    g_auto(Cursor) cursor = cursor_new(trace);
    Oracle oracle = {trace, is_strict};
    unsigned subsets = 0;
    for (oracle.cut = 0; oracle.cut <= trace->last; oracle.cut++) {
        const size_t known = oracle.count;
        const Tree *before = cursor_seek(&cursor, MAX(oracle.cut - 1, 0));
        if (oracle.cut)
            add_pieces(&oracle, oracle.cut, before);
        for (size_t i = 0; i < oracle.count; i++) {
            oracle.pieces[i].is_durable = is_durable(&oracle, &oracle.pieces[i]);
            for (size_t j = 0; i >= known && j < i; j++)
                oracle.pieces[i].needs |=
                    (uint64_t)needs(&oracle, &oracle.pieces[i], &oracle.pieces[j], before) << j;
        }
        do {
            if (++subsets > MAX_SUBSETS)
                return NULL;
            if (is_allowed(&oracle))
                g_hash_table_add(states, replay(&oracle, cursor_seek(&cursor, oracle.cut)));
        } while (next_subset(&oracle));
    }
    return g_steal_pointer(&states);
}
