#include "crashgen/triage/marks.h"

#include "util/text.h"

enum { FEW_NAMES = 2 };
enum { IS_SYNCED = 1 << 0, IS_RENAMED = 1 << 1, IS_DIRECTORY = 1 << 2 };

/* The distinct names that are treated alike, up to one more than a few. */
typedef struct {
    uint32_t count, names[FEW_NAMES + 1];
} Names;

static uint8_t *find_treatments(const Trace *trace)
{
    uint8_t *treatments = g_new0(uint8_t, trace->last_ino + 1);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        treatments[op->ino] |= (op_is_sync(op) ? IS_SYNCED : 0) |
                               (op->kind == OP_RENAME ? IS_RENAMED : 0) |
                               (op->kind == OP_MKDIR ? IS_DIRECTORY : 0);
    }
    return treatments;
}

/* Its last, with numbers folded: a temporary name may be random. */
static uint32_t name_of(const Trace *trace, Ino ino)
{
    const Seq named = g_array_index(trace->lives, Life, ino).last_named;
    return ino > INO_ACKS && named >= trace->first ? trace_op(trace, named)->shape >> OP_KIND_BITS
                                                   : ino;
}

/* By name: all that is done to any file of that name. */
static GHashTable *pool_treatments(const Trace *trace, const uint8_t *treatments)
{
    GHashTable *pooled = g_hash_table_new(NULL, NULL);
    for (Ino ino = INO_ROOT; ino <= trace->last_ino; ino++) {
        gpointer name = GUINT_TO_POINTER(name_of(trace, ino));
        const guint others = GPOINTER_TO_UINT(g_hash_table_lookup(pooled, name));
        g_hash_table_insert(pooled, name, GUINT_TO_POINTER(others | treatments[ino]));
    }
    return pooled;
}

static void names_add(GHashTable *by_mark, Mark mark, uint32_t name)
{
    Names *names = g_hash_table_lookup(by_mark, GUINT_TO_POINTER(mark));
    if (!names) {
        names = g_new0(Names, 1);
        g_hash_table_insert(by_mark, GUINT_TO_POINTER(mark), names);
    }
    for (uint32_t i = 0; i < names->count; i++)
        if (names->names[i] == name)
            return;
    if (names->count <= FEW_NAMES)
        names->names[names->count++] = name;
}

/* `known` has those met before, as there are few. `text` may be NULL. */
static uint32_t hash_once(GHashTable *known, const char *text, bool folds_numbers)
{
    gpointer hash;
    if (!g_hash_table_lookup_extended(known, text, NULL, &hash)) {
        const char *known_text = text ?: "";
        g_autofree char *folded = folds_numbers ? text_fold_numbers(known_text) : NULL;
        hash = GUINT_TO_POINTER((uint32_t)hash_text(folded ?: known_text));
        g_hash_table_insert(known, (void *)text, hash);
    }
    return GPOINTER_TO_UINT(hash);
}

Mark *marks_of_trace(const Trace *trace)
{
    Mark *by_seq = g_new0(Mark, trace->last + 1);
    g_autofree uint8_t *treatments = find_treatments(trace);
    g_autoptr(GHashTable) pooled = pool_treatments(trace, treatments);
    g_autoptr(GHashTable) hashes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (trace_stack(trace, op)) {
            by_seq[seq] = hash_once(hashes, trace_stack(trace, op), false);
            continue;
        }
        const OpKind kind = op_class(op) == OP_CLASS_CONTENT ? OP_WRITE : op->kind;
        const uint32_t name = name_of(trace, op->ino);
        /* What removes old files goes by their names, whatever has been done to each. */
        const guint treatment =
            kind == OP_UNLINK
                ? GPOINTER_TO_UINT(g_hash_table_lookup(pooled, GUINT_TO_POINTER(name)))
                : treatments[op->ino];
        by_seq[seq] = (Mark)HASH_OF(hash_once(hashes, op->actor, true), kind, treatment);
        names_add(names, by_seq[seq], name);
    }
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Names *alike = g_hash_table_lookup(names, GUINT_TO_POINTER(by_seq[seq]));
        if (alike && alike->count <= FEW_NAMES)
            by_seq[seq] = (Mark)HASH_OF(by_seq[seq], name_of(trace, trace_op(trace, seq)->ino));
    }
    return by_seq;
}
