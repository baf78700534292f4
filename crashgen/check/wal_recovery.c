/* For the built-in WAL: the --check-wal rules, then a recovery compared with the acks. Those are
 * "commit END" and "redo LSN", as the simulator writes them. */
#include <inttypes.h>

#include "crashgen/check/registry.h"
#include "crashgen/check/wal_log.h"
#include "crashgen/check/wal_promises.h"
#include "util/array.h"

typedef struct {
    Checker checker;
    Checker *rules;
    uint64_t segment_size;
    Lsn start;
} WalRecovery;

typedef struct {
    const Tree *tree;
    GHashTable *ends; /* of the records that were read back */
} Recovery;

static bool read_segment(void *context, const char *name, uint64_t offset, void *bytes,
                         size_t length)
{
    const Tree *tree = ((Recovery *)context)->tree;
    const Inode *file = tree_inode(tree, tree_lookup(tree, INO_ROOT, name));
    if (!file || offset + length > file->size)
        return false;
    memmove(bytes, extents_view(file->content, (Range){offset, offset + length}, bytes), length);
    return true;
}

static void note_record(void *context, Lsn end, const void *payload, size_t length)
{
    g_hash_table_add(((Recovery *)context)->ends, GSIZE_TO_POINTER(end));
}

/* What is wrong, or NULL. */
static char *recover_and_compare(const WalRecovery *self, const Tree *tree)
{
    g_autofree char *acks = inode_text(tree_inode(tree, INO_ACKS));
    const char *checkpoint = g_strrstr(acks, "redo ");
    const Lsn redo =
        checkpoint ? g_ascii_strtoull(checkpoint + strlen("redo "), NULL, 10) : self->start;
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    const Lsn end = wal_recover(self->segment_size, 0, redo, read_segment, note_record,
                                &(Recovery){tree, ends});
    for (char *at = acks; (at = strstr(at, "commit "));) {
        const Lsn commit = g_ascii_strtoull(at + strlen("commit "), &at, 10);
        if (commit > redo && !g_hash_table_contains(ends, GSIZE_TO_POINTER(commit)))
            return g_strdup_printf(
                "recovery stops at %" PRIu64 " in %s, without the acknowledged commit %" PRIu64
                "\n",
                end, wal_name(self->segment_size, "", end / self->segment_size, "").text, commit);
    }
    return NULL;
}

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    const WalRecovery *self = (WalRecovery *)checker;
    if (!self->rules->check(self->rules, state, freshness, verdict, error))
        return false;
    g_autofree char *loss = recover_and_compare(self, &state->tree);
    if (loss) {
        g_autofree char *by_rules = verdict->output;
        *verdict = (Verdict){.kind = verdict->kind ?: "lost-commit",
                             .output = g_strconcat(by_rules ?: "", loss, NULL),
                             .harm = verdict->kind ? verdict->harm : HARM_LOST};
    }
    return true;
}

static Hash promises_at(const Checker *checker, Seq cut)
{
    return checker_promises(((const WalRecovery *)checker)->rules, cut);
}

static void wal_recovery_free(Checker *checker)
{
    checker_free(((WalRecovery *)checker)->rules);
    g_free(checker);
}

Checker *wal_recovery_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    const Tree *start = trace_start(plan->trace);
    uint64_t size = 0, count = 0;
    MAP_EACH (Edge, entry, tree_inode(start, INO_ROOT)->entries)
        if (wal_is_segment_name(entry.item->name)) {
            size = tree_inode(start, entry.item->ino)->size;
            count++;
        }
    if (size < WAL_MIN_SEGMENT || size > WAL_MAX_SEGMENT) {
        error_set(error, 0, "this is not a trace of the built-in WAL");
        return NULL;
    }
    Checker *rules = wal_rules_new(spec, plan, error);
    if (!rules)
        return NULL;
    WalRecovery *self = g_new(WalRecovery, 1);
    *self = (WalRecovery){.checker = {.check = check,
                                      .promises = promises_at,
                                      .free = wal_recovery_free,
                                      .is_quick = true},
                          .rules = rules,
                          .segment_size = size,
                          .start = count * size};
    return &self->checker;
}
