/* A greedy search: an operation counts as lost if losing it brings the model's state nearer to the
 * real one. The latest go first, names before the rest. */
#include "crashgen/kernel/infer.h"

#include "util/array.h"

enum { BLOCK = 4096, MAX_TRIES = 400 };
#define NAME_WEIGHT ((uint64_t)1 << 32)

static uint64_t content_distance(const Inode *a, const Inode *b)
{
    uint64_t distance = 2 * (uint64_t)(a->size != b->size) + (a->mode != b->mode) +
                        (a->uid != b->uid || a->gid != b->gid);
    if (a->content == b->content)
        return distance;
    g_autoptr(GArray) ranges = extents_diff(a->content, b->content);
    ARRAY_EACH (const Range, range, ranges)
        for (uint64_t at = range->from; at < range->to; at += BLOCK) {
            uint8_t first[BLOCK], second[BLOCK];
            const Range block = {at, MIN(at + BLOCK, range->to)};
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

static GArray *with_op_lost(Draft *draft, const State *state, Seq seq)
{
    draft_begin(draft, state->cut);
    ARRAY_EACH (const Loss, loss, state->losses)
        draft_lose(draft, *loss);
    draft_lose_op(draft, seq);
    return draft_keep_rest(draft);
}

void losses_infer(Draft *draft, Cursor *cursor, State *state)
{
    const Effects *effects = draft->plan->effects;
    draft_begin(draft, state->cut);
    g_autoptr(GArray) all = draft_lose_rest(draft);
    g_autoptr(GArray) ops = losses_ops(effects, all);
    uint64_t best = distance_between(&state->intact, INO_ROOT, &state->tree, INO_ROOT);
    for (int wants_names = true; wants_names >= 0; wants_names--)
        for (guint i = ops->len, tries = 0; best && i-- > 0 && tries < MAX_TRIES;) {
            const Seq seq = g_array_index(ops, Seq, i);
            if (op_is_name(trace_op(effects->trace, seq)) != wants_names)
                continue;
            tries++;
            g_autoptr(State) guess =
                state_new(effects, cursor, state->cut, with_op_lost(draft, state, seq));
            const uint64_t distance =
                distance_between(&guess->tree, INO_ROOT, &state->tree, INO_ROOT);
            if (distance < best) {
                best = distance;
                g_array_unref(state->losses);
                state->losses = g_array_ref(guess->losses);
            }
        }
}
