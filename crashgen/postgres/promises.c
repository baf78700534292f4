#include "crashgen/postgres/promises.h"

#include <stdlib.h>

#include "util/array.h"
#include "util/embed.h"

EMBED_TEXT(cluster_sql, "crashgen/postgres/cluster.sql");
EMBED_TEXT(database_sql, "crashgen/postgres/database.sql");

const char *const postgres_cluster_sql = cluster_sql, *const postgres_database_sql = database_sql;
const char *const postgres_step_words[] = {[STEP_COMMIT] = "commit",
                                           [STEP_ASYNC] = "async",
                                           [STEP_CHECKPOINT] = "checkpoint",
                                           [STEP_MADE] = "made"};

typedef enum {
    BY_COMMIT,       /* a change is a commit, whose flush takes along all earlier WAL */
    BY_LATER_COMMIT, /* it is in the WAL, but nobody waits for that */
    BY_ITSELF,       /* it has a file of its own */
} Durability;

typedef struct {
    const char *word; /* that its keys begin with */
    Durability durability;
    bool only_grows; /* so a larger value keeps the promise too */
} Sort;

static const Sort sorts[] = {
    {.word = "database", .durability = BY_COMMIT},
    {.word = "roles", .durability = BY_COMMIT},
    {.word = "prepared", .durability = BY_COMMIT},
    {.word = "transactions", .durability = BY_LATER_COMMIT, .only_grows = true},
    {.word = "sequence", .durability = BY_LATER_COMMIT, .only_grows = true},
    {.word = "unlogged", .durability = BY_ITSELF},
    {.word = "slot", .durability = BY_ITSELF},
    {.word = "setting", .durability = BY_ITSELF},
    {.word = "promoted", .durability = BY_ITSELF, .only_grows = true},
    {.word = "timeline", .durability = BY_ITSELF, .only_grows = true},
};

typedef struct {
    size_t end;          /* in the file of acks */
    GHashTable *changes; /* of a step, else NULL */
    StepKind kind;
    guint number; /* of the step, the row or the invariant */
    bool is_row;
    bool is_barrier; /* all WAL before it is durable */
} Ack;

static GHashTable *facts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void facts_add(GHashTable *facts, const char *fact)
{
    const char *equals = strrchr(fact, '=');
    if (equals)
        g_hash_table_insert(facts, g_strndup(fact, (size_t)(equals - fact)), g_strdup(equals + 1));
}

/* What follows the word and a space, or NULL. */
static const char *after(const char *text, const char *word)
{
    return g_str_has_prefix(text, word) && text[strlen(word)] == ' ' ? text + strlen(word) + 1
                                                                     : NULL;
}

Observation observation_new(void)
{
    return (Observation){.facts = facts_new(),
                         .databases = g_ptr_array_new_with_free_func(g_free),
                         .failed_invariants = facts_new()};
}

void observation_clear(Observation *observation)
{
    g_clear_pointer(&observation->facts, g_hash_table_unref);
    g_clear_pointer(&observation->databases, g_ptr_array_unref);
    g_clear_pointer(&observation->failed_invariants, g_hash_table_unref);
    g_clear_pointer(&observation->ledger, g_free);
}

void observation_hear(Observation *observation, const char *message)
{
    observation->has_started |= strcmp(message, "started") == 0;
    if (after(message, "fact") && !g_str_has_suffix(message, "="))
        facts_add(observation->facts, after(message, "fact"));
    else if (after(message, "listed"))
        g_ptr_array_add(observation->databases, g_strdup(after(message, "listed")));
    else if (after(message, "broken"))
        facts_add(observation->failed_invariants, after(message, "broken"));
    else if (after(message, "ledger") && !observation->ledger)
        observation->ledger = g_strdup_printf(" %s ", after(message, "ledger"));
}

static void ack_clear(void *ack)
{
    g_clear_pointer(&((Ack *)ack)->changes, g_hash_table_unref);
}

static void read_step(PostgresPromises *promises, Ack *ack, const char *rest)
{
    char *end;
    ack->number = (guint)g_ascii_strtoull(rest, &end, 10);
    ack->changes = facts_new();
    ack->is_barrier = ack->kind == STEP_CHECKPOINT;
    promises->is_format_1 |= *end == ' ';
    g_autofree char *text =
        g_strconcat(*end == ' ' ? "database postgres=" : "", end + !!*end, NULL);
    g_auto(GStrv) facts = g_strsplit(text, "\t", -1);
    for (char **fact = facts; *fact; fact++) {
        facts_add(ack->changes, *fact);
        for (size_t i = 0; i < G_N_ELEMENTS(sorts); i++)
            ack->is_barrier |= ack->kind == STEP_COMMIT && sorts[i].durability == BY_COMMIT &&
                               g_str_has_prefix(*fact, sorts[i].word);
        const char *name = after(*fact, "database");
        if (!name || !strchr(name, '='))
            continue;
        g_autofree char *database = g_strndup(name, (size_t)(strrchr(name, '=') - name));
        if (!g_ptr_array_find_with_equal_func(promises->databases, database, g_str_equal, NULL))
            g_ptr_array_add(promises->databases, g_steal_pointer(&database));
    }
}

static void read_ack(PostgresPromises *promises, const char *line, size_t end)
{
    Ack ack = {.end = end, .is_row = after(line, "row")};
    while (ack.kind < STEP_KINDS && !after(line, postgres_step_words[ack.kind]))
        ack.kind++;
    if (ack.kind < STEP_KINDS) {
        read_step(promises, &ack, after(line, postgres_step_words[ack.kind]));
    } else if (ack.is_row) {
        ack.number = (guint)g_ascii_strtoull(after(line, "row"), NULL, 10);
    } else if (after(line, "always")) {
        ack.number = promises->invariants->len;
        g_ptr_array_add(promises->invariants, g_strdup(after(line, "always")));
    } else {
        return;
    }
    g_array_append_val(promises->acks, ack);
}

PostgresPromises *postgres_promises_new(const Trace *trace)
{
    PostgresPromises *promises = g_new(PostgresPromises, 1);
    *promises = (PostgresPromises){.acks = ARRAY_NEW(Ack),
                                   .databases = g_ptr_array_new_with_free_func(g_free),
                                   .invariants = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(promises->acks, ack_clear);
    g_auto(Cursor) cursor = cursor_new(trace);
    g_autofree char *text = inode_text(tree_inode(cursor_seek(&cursor, trace->last), INO_ACKS));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    size_t end = 0;
    for (char **line = lines; *line; line++) {
        end += strlen(*line) + 1;
        read_ack(promises, *line, end);
    }
    if (promises->acks->len && g_array_index(promises->acks, Ack, 0).changes)
        return promises;
    postgres_promises_free(promises);
    return NULL;
}

void postgres_promises_free(PostgresPromises *promises)
{
    g_array_unref(promises->acks);
    g_ptr_array_unref(promises->databases);
    g_ptr_array_unref(promises->invariants);
    g_free(promises);
}

bool postgres_promises_apply(const PostgresPromises *promises, const Tree *state)
{
    const Ack *first = &g_array_index(promises->acks, Ack, 0);
    return first->kind != STEP_MADE || first->end <= tree_inode(state, INO_ACKS)->size;
}

/* A value that a fact has had, from a step on. */
typedef struct {
    const char *value;
    guint step;
} Version;

/* Up to the step after the last acknowledged one, which may have been under way. Those from
 * *promised on keep the promise. */
static GArray *history_of(const PostgresPromises *promises, size_t acked, const Sort *sort,
                          const char *key, guint *promised)
{
    GArray *history = ARRAY_NEW(Version);
    *promised = 0;
    ARRAY_EACH (const Ack, ack, promises->acks) {
        if (!ack->changes)
            continue;
        const bool is_first = !history->len;
        const char *value = g_hash_table_lookup(ack->changes, key);
        if (value || is_first)
            ARRAY_PUSH(history, Version, .value = value ?: "", .step = ack->number);
        if (ack->end > acked && !is_first)
            break;
        if (ack->is_barrier || sort->durability == BY_ITSELF)
            *promised = history->len - 1;
    }
    return history;
}

static bool satisfies(const Sort *sort, const char *found, const char *expected)
{
    if (!sort->only_grows)
        return strcmp(found, expected) == 0;
    return !*expected || (*found && strtold(found, NULL) >= strtold(expected, NULL));
}

static Breach compare_fact(const PostgresPromises *promises, size_t acked, const Sort *sort,
                           const char *key, const Observation *observation)
{
    const char *found = g_hash_table_lookup(observation->facts, key) ?: "";
    const char *subject = sort == sorts ? NULL : sort->word;
    if (after(key, "unlogged") && observation->has_crashed)
        return *found ? (Breach){.kind = "corrupt",
                                 .sentence = g_strdup("an unlogged table has rows after a crash"),
                                 .subject = subject}
                      : (Breach){0};
    guint promised;
    g_autoptr(GArray) history = history_of(promises, acked, sort, key, &promised);
    const Version *versions = &g_array_index(history, Version, 0), *due = &versions[promised];
    guint match = history->len;
    while (match > 0 && !satisfies(sort, found, versions[match - 1].value))
        match--;
    if (match > promised)
        return (Breach){0};
    if (match && !sort->only_grows)
        return (Breach){
            .kind = "lost-commit",
            .sentence = g_strdup_printf("commit %u was acknowledged, but %s is as after commit %u",
                                        due->step, key, versions[match - 1].step),
            .subject = subject};
    const bool is_less = sort->only_grows || strtold(found, NULL) < strtold(due->value, NULL);
    return (Breach){.kind = is_less ? "lost-commit" : "phantom-commit",
                    .sentence = g_strdup_printf(
                        "commit %u was acknowledged with %s %.*s%s, but it %s %.*s%s", due->step,
                        key, (int)strcspn(due->value, ":"), due->value, subject ? "" : " rows",
                        *found ? "has" : "is gone", (int)strcspn(found, ":"), found,
                        subject || !*found ? "" : " other rows"),
                    .subject = subject};
}

static Breach compare_facts(const PostgresPromises *promises, size_t acked,
                            const Observation *found)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (const Ack, ack, promises->acks) {
        g_autoptr(GList) changed = ack->changes ? g_hash_table_get_keys(ack->changes) : NULL;
        for (const GList *key = changed; key; key = key->next)
            g_hash_table_add(keys, key->data);
    }
    g_autoptr(GList) all =
        g_list_sort(g_list_concat(g_hash_table_get_keys(keys), g_hash_table_get_keys(found->facts)),
                    (GCompareFunc)strcmp);
    Breach breach = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(sorts); i++)
        for (const GList *key = all; key && !breach.kind; key = key->next)
            if (g_str_has_prefix(key->data, sorts[i].word))
                breach = compare_fact(promises, acked, &sorts[i], key->data, found);
    return breach;
}

static Breach compare_ledger(const PostgresPromises *promises, size_t acked, const char *ledger)
{
    ARRAY_EACH (const Ack, ack, promises->acks) {
        g_autofree char *id = g_strdup_printf(" %u ", ack->number);
        if (ack->is_row && ack->end <= acked && !strstr(ledger, id))
            return (Breach){
                .kind = "lost-commit",
                .sentence = g_strdup_printf(
                    "the commit of row %u was acknowledged, but the row is gone", ack->number)};
    }
    if (g_regex_match_simple(" (\\d+) \\1 | -", ledger, 0, 0))
        return (Breach){.kind = "phantom-commit",
                        .sentence = g_strdup("a row that was replaced or rolled back is there")};
    return (Breach){0};
}

static Breach compare_invariants(const PostgresPromises *promises, size_t acked,
                                 const Observation *found)
{
    ARRAY_EACH (const Ack, ack, promises->acks) {
        g_autofree char *number = g_strdup_printf("%u", ack->number);
        const char *why = g_hash_table_lookup(found->failed_invariants, number);
        if (!ack->changes && !ack->is_row && ack->end <= acked && why)
            return (Breach){.kind = "invariant",
                            .sentence = g_strdup_printf(
                                "%s: %s", (char *)promises->invariants->pdata[ack->number], why)};
    }
    return (Breach){0};
}

Breach postgres_promises_compare(const PostgresPromises *promises, const Tree *state,
                                 const Observation *found)
{
    const size_t acked = tree_inode(state, INO_ACKS)->size;
    Breach breach = compare_ledger(promises, acked, found->ledger ?: "");
    if (!breach.kind)
        breach = compare_facts(promises, acked, found);
    return breach.kind ? breach : compare_invariants(promises, acked, found);
}
