#include "crashgen/triage/evaluator.h"

#include "util/array.h"

enum { LAST_TRIES = 2 };

static void cache_entry_free(void *entry)
{
    verdict_clear(&((CacheEntry *)entry)->verdict);
    g_free(entry);
}

GHashTable *verdict_cache_new(void)
{
    return hash_table_new(cache_entry_free);
}

Evaluator evaluator_new(const Plan *plan, Checker *checker, GHashTable *cache,
                        SymptomReader *symptoms)
{
    return (Evaluator){.plan = plan,
                       .checker = checker,
                       .cache = cache,
                       .symptoms = symptoms,
                       .deadline = INT64_MAX,
                       .cursor = cursor_new(plan->trace),
                       .digester = digester_new()};
}

void evaluator_clear(Evaluator *evaluator)
{
    cursor_clear(&evaluator->cursor);
    digester_free(evaluator->digester);
    tree_clear(&evaluator->timed);
}

static Hash hash_times(Ino ino, const Inode *inode)
{
    if (!inode || (ino != INO_ROOT && !inode->name_count))
        return 0;
    return HASH_OF(ino, (uint64_t)inode->atime, (uint64_t)inode->mtime, (uint64_t)inode->ctime);
}

static void update_times(void *sum, uint64_t ino, const void *before, const void *after)
{
    *(Hash *)sum += hash_times((Ino)ino, after) - hash_times((Ino)ino, before);
}

void evaluator_identify(Evaluator *evaluator, State *state)
{
    /* A digester remembers the bytes of the trees before, and a patch's go with its state. */
    g_autoptr(Digester) own = state->patch ? digester_new() : NULL;
    state->digest = digester_digest(own ?: evaluator->digester, &state->tree) +
                    checker_promises(evaluator->checker, state->cut);
    if (evaluator->checker->reads_times) {
        map_diff(evaluator->timed.inodes, state->tree.inodes, update_times, &evaluator->times);
        tree_clear(&evaluator->timed);
        evaluator->timed = tree_fork(&state->tree);
    }
    state->key = state->digest + evaluator->times;
}

State *evaluator_build(Evaluator *evaluator, Seq cut, GArray *losses)
{
    State *state = state_new(evaluator->plan->effects, &evaluator->cursor, cut, losses);
    evaluator_identify(evaluator, state);
    return state;
}

CacheEntry *evaluator_entry(Evaluator *evaluator, const State *state)
{
    CacheEntry *entry = g_hash_table_lookup(evaluator->cache, &state->key);
    if (!entry) {
        entry = g_new0(CacheEntry, 1);
        g_hash_table_insert(evaluator->cache, hash_key(state->key), entry);
    }
    return entry;
}

CacheEntry *evaluator_learn(Evaluator *evaluator, const State *state, Verdict *verdict)
{
    CacheEntry *entry = evaluator_entry(evaluator, state);
    evaluator->runs += !verdict->course.is_reused;
    verdict->symptom = symptom_of(evaluator->symptoms, verdict);
    entry->is_repeated &= entry->verdict.symptom == verdict->symptom;
    verdict_clear(&entry->verdict);
    entry->verdict = verdict->kind ? verdict_copy(verdict) : (Verdict){0};
    entry->has_verdict = true;
    return entry;
}

const Verdict *evaluator_check(Evaluator *evaluator, const State *state, GError **error)
{
    const CacheEntry *entry = evaluator_entry(evaluator, state);
    if (entry->has_verdict)
        return &entry->verdict;
    g_auto(Verdict) verdict = {0};
    if (!evaluator->checker->check(evaluator->checker, state, CHECK_MAY_REUSE, &verdict, error))
        return NULL;
    return &evaluator_learn(evaluator, state, &verdict)->verdict;
}

bool evaluator_check_afresh(Evaluator *evaluator, const State *state, Verdict *verdict,
                            GError **error)
{
    if (!evaluator->checker->check(evaluator->checker, state, CHECK_AFRESH, verdict, error))
        return false;
    evaluator->runs++;
    verdict->symptom = symptom_of(evaluator->symptoms, verdict);
    return true;
}

bool evaluator_check_for(Evaluator *evaluator, const State *state, const char *symptom,
                         Verdict *verdict, GError **error)
{
    for (int tries_left = LAST_TRIES;; tries_left--) {
        if (!evaluator_check_afresh(evaluator, state, verdict, error))
            return false;
        if (!tries_left || !symptom || !verdict->clue || strcmp(verdict->symptom, symptom) == 0)
            return true;
        verdict_clear(verdict);
    }
}

/* With nothing lost. That tells a checker that works from one that fails on anything. */
static bool passes_earlier(Evaluator *evaluator)
{
    const Seq last = evaluator->plan->trace->last;
    for (Seq step = 1, cut = last; cut > 0; step *= 2) {
        cut = MAX(0, last - step);
        g_autoptr(State) state =
            state_new(evaluator->plan->effects, &evaluator->cursor, cut, ARRAY_NEW(Loss));
        g_auto(Verdict) verdict = {0};
        if (evaluator->checker->check(evaluator->checker, state, CHECK_MAY_REUSE, &verdict, NULL) &&
            !verdict.kind) {
            symptom_reader_add_pass(evaluator->symptoms, verdict.output);
            return true;
        }
    }
    return false;
}

bool evaluator_check_final(Evaluator *evaluator, Verdict *verdict, GError **error)
{
    g_autoptr(State) state = state_new(evaluator->plan->effects, &evaluator->cursor,
                                       evaluator->plan->trace->last, ARRAY_NEW(Loss));
    if (!evaluator->checker->check(evaluator->checker, state, CHECK_MAY_REUSE, verdict, error))
        return false;
    if (verdict->kind && evaluator->plan->trace->flags & INFO_HAS_FAILURES &&
        passes_earlier(evaluator))
        return true;
    symptom_reader_add_pass(evaluator->symptoms, verdict->output);
    return !verdict->kind ||
           fail(error,
                "the checker fails on the final state, with nothing lost, so its verdicts "
                "would prove nothing. It says (%s):\n%s",
                verdict->kind, g_strchomp(verdict->output));
}

static void read_symptom_again(gpointer key, gpointer entry, gpointer symptoms)
{
    Verdict *verdict = &((CacheEntry *)entry)->verdict;
    verdict->symptom = symptom_of(symptoms, verdict);
}

/* The known verdict differs from `other`, the first run alone. */
static Repeat explain_difference(Evaluator *evaluator, const State *state, const Verdict *known,
                                 const Verdict *other, GError **error)
{

    g_auto(Verdict) third = {0};
    if (!evaluator_check_afresh(evaluator, state, &third, error))
        return REPEAT_ERROR;
    if (!verdicts_end_alike(other, &third))
        return REPEAT_ERRATIC;
    if (!verdicts_end_alike(known, other))
        return REPEAT_OTHER;
    symptom_reader_learn_noise(evaluator->symptoms, other, &third);
    symptom_reader_learn_noise(evaluator->symptoms, &third, other);
    symptom_reader_learn_noise(evaluator->symptoms, known, other);
    g_hash_table_foreach(evaluator->cache, read_symptom_again, evaluator->symptoms);
    if (symptom_of(evaluator->symptoms, other) != known->symptom)
        return REPEAT_OTHER;
    /* Those three agree by construction. */
    g_auto(Verdict) next = {0};
    if (!evaluator_check_for(evaluator, state, known->symptom, &next, error))
        return REPEAT_ERROR;
    if (!verdicts_end_alike(known, &next))
        return REPEAT_ERRATIC;
    return next.symptom == known->symptom ? REPEAT_SAME : REPEAT_NOISY;
}

Repeat evaluator_repeat(Evaluator *evaluator, const State *state, Verdict *other, GError **error)
{
    CacheEntry *entry = evaluator_entry(evaluator, state);
    g_assert(entry->has_verdict && entry->verdict.kind);
    if (!evaluator_check_afresh(evaluator, state, other, error))
        return REPEAT_ERROR;
    const Repeat repeat = other->symptom == entry->verdict.symptom
                              ? REPEAT_SAME
                              : explain_difference(evaluator, state, &entry->verdict, other, error);
    entry->is_repeated = repeat == REPEAT_SAME;
    if (entry->is_repeated && entry->verdict.course.is_hurried) {
        verdict_clear(&entry->verdict);
        entry->verdict = verdict_copy(other);
    }
    return repeat;
}
