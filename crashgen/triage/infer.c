/* A greedy search: an operation counts as lost if losing it brings the model's state nearer to the
 * real one. The latest go first, names before the rest. */
#include "crashgen/triage/infer.h"

#include "util/array.h"

enum { MAX_TRIES = 400 };
#define NAME_WEIGHT ((uint64_t)1 << 32)

static uint64_t content_distance(const Inode *a, const Inode *b)
{
    const InodeDifference differs = inode_compare(a, b);
    uint64_t distance = (differs & DIFFERS_IN_SIZE ? 2 : 0) +
                        (uint64_t)__builtin_popcount(differs & DIFFERS_IN_ATTRIBUTES);
    if (!(differs & DIFFERS_IN_SOURCE))
        return distance;
    g_autoptr(GArray) ranges = extents_diff(a->content, b->content);
    ARRAY_EACH (const Range, range, ranges)
        for (uint64_t at = range->from; at < range->to; at += BLOCK_BYTES) {
            uint8_t first[BLOCK_BYTES], second[BLOCK_BYTES];
            const Range block = {at, MIN(at + BLOCK_BYTES, range->to)};
            if (memcmp(extents_view(a->content, block, first),
                       extents_view(b->content, block, second), block.to - at) != 0)
                distance += block.to - at;
        }
    return distance;
}

static uint64_t distance_between(const Tree *a, Ino a_ino, const Tree *b, Ino b_ino)
{
    if (!b_ino)
        return NAME_WEIGHT;
    uint64_t distance = content_distance(tree_inode(a, a_ino), tree_inode(b, b_ino));
    MAP_EACH (Edge, entry, tree_inode(a, a_ino)->entries)
        distance +=
            distance_between(a, entry.item->ino, b, tree_lookup(b, b_ino, entry.item->name));
    MAP_EACH (Edge, entry, tree_inode(b, b_ino)->entries)
        distance += map_get(tree_inode(a, a_ino)->entries, entry.key) ? 0 : NAME_WEIGHT;
    return distance;
}

static GArray *with_op_lost(LossSet *set, const State *state, Seq seq)
{
    loss_set_begin(set, state->cut);
    ARRAY_EACH (const Loss, loss, state->losses)
        loss_set_lose(set, *loss);
    loss_set_lose_op(set, seq);
    return loss_set_keep_rest(set);
}

void losses_infer(LossSet *set, Cursor *cursor, State *state)
{
    const Effects *effects = set->plan->effects;
    loss_set_begin(set, state->cut);
    g_autoptr(GArray) all = loss_set_lose_rest(set);
    g_autoptr(GArray) ops = losses_ops(effects, all);
    uint64_t best = distance_between(&state->intact, INO_ROOT, &state->tree, INO_ROOT);
    for (int wants_names = true; wants_names >= 0; wants_names--)
        for (guint i = ops->len, tries = 0; best && i-- > 0 && tries < MAX_TRIES;) {
            const Seq seq = g_array_index(ops, Seq, i);
            if (op_is_name(trace_op(effects->trace, seq)) != wants_names)
                continue;
            tries++;
            g_autoptr(State) guess =
                state_new(effects, cursor, state->cut, with_op_lost(set, state, seq));
            const uint64_t distance =
                distance_between(&guess->tree, INO_ROOT, &state->tree, INO_ROOT);
            if (distance < best) {
                best = distance;
                g_array_unref(state->losses);
                state->losses = g_array_ref(guess->losses);
            }
        }
}

static void add_damaged(GHashTable *paths, const State *state, Ino intact_ino, Ino ino)
{
    const Inode *intact = tree_inode(&state->intact, intact_ino),
                *inode = tree_inode(&state->tree, ino);
    MAP_EACH (Edge, entry, intact->entries) {
        const Ino found = tree_lookup(&state->tree, ino, entry.item->name);
        if (!found || content_distance(tree_inode(&state->intact, entry.item->ino),
                                       tree_inode(&state->tree, found)))
            g_hash_table_add(paths, tree_entry_path(&state->intact, intact_ino, entry.item->name));
        if (found)
            add_damaged(paths, state, entry.item->ino, found);
    }
    MAP_EACH (Edge, entry, inode->entries)
        if (!map_get(intact->entries, entry.key))
            g_hash_table_add(paths, tree_entry_path(&state->intact, intact_ino, entry.item->name));
}

GHashTable *damaged_paths(const State *state)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (content_distance(tree_inode(&state->intact, INO_ROOT), tree_inode(&state->tree, INO_ROOT)))
        g_hash_table_add(paths, g_strdup("."));
    add_damaged(paths, state, INO_ROOT, INO_ROOT);
    return paths;
}
