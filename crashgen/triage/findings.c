#include "crashgen/triage/findings.h"

#include "crashgen/triage/harm.h"
#include "crashgen/triage/shrink.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/text.h"

enum { MAX_PROBES = 200, HARM_SHIFT = 58 /* above any failure_size */ };

/* A mark, with what makes the loss of its operation matter more at one cut. */
typedef uint32_t Tag;
enum {
    TAG_BEFORE_ACK = 1 << 0, /* an ack followed it */
    TAG_ABLATED = 1 << 1,    /* it would be durable but for the syncs that were taken out */
    TAG_BITS = 2,
};

/* A set of losses that is known to lead to a finding. */
typedef struct {
    GArray *tags; /* sorted, each once */
    bool has_acks;
    uint64_t size; /* of the failure that showed it */
    Finding *finding;
} Pattern;

struct Findings {
    GHashTable *by_cause;
    GHashTable *by_example; /* other losses can give the same state: they join its finding */
    GHashTable *probed;
    GArray *patterns;
};

static void finding_free(void *finding)
{
    g_free(((Finding *)finding)->summary);
    g_free(finding);
}

Findings *findings_new(void)
{
    Findings *findings = g_new(Findings, 1);
    *findings = (Findings){.by_cause = hash_table_new(finding_free),
                           .by_example = hash_table_new(NULL),
                           .probed = hash_table_new(NULL),
                           .patterns = ARRAY_NEW(Pattern)};
    return findings;
}

void findings_free(Findings *findings)
{
    ARRAY_EACH (Pattern, pattern, findings->patterns)
        g_array_unref(pattern->tags);
    g_array_unref(findings->patterns);
    g_hash_table_unref(findings->probed);
    g_hash_table_unref(findings->by_example);
    g_hash_table_unref(findings->by_cause);
    g_free(findings);
}

bool findings_are_outdated(const Findings *findings)
{
    GHashTableIter each;
    const Finding *finding;
    for (g_hash_table_iter_init(&each, findings->by_cause);
         g_hash_table_iter_next(&each, NULL, (gpointer *)&finding);)
        if (finding->symptom != finding->first_verdict->symptom)
            return true;
    return false;
}

Placer placer_new(Findings *findings, Evaluator *evaluator, const Plan *baseline,
                  bool workload_has_acks)
{
    return (Placer){.findings = findings,
                    .evaluator = evaluator,
                    .baseline = baseline,
                    .workload_has_acks = workload_has_acks,
                    .set = loss_set_new(evaluator->plan),
                    .marks = marks_of_trace(evaluator->plan->trace)};
}

void placer_clear(Placer *placer)
{
    loss_set_free(placer->set);
    g_free(placer->marks);
}

uint64_t failure_size(const GArray *lost_ops, Seq cut)
{
    return lost_ops->len
               ? (uint64_t)lost_ops->len << 32 | (uint32_t)(cut - g_array_index(lost_ops, Seq, 0))
               : 0;
}

/* Some lost operations at a cut. */
typedef struct {
    GArray *ops;
    GArray *tag_of_op;
    GArray *tags; /* sorted, each once */
    bool has_acks;
    uint64_t size;
} Profile;

static int compare_tags(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const Tag *)a, *(const Tag *)b);
}

static bool has_tag(GArray *tags, Tag tag)
{
    return g_array_binary_search(tags, &tag, compare_tags, NULL);
}

static void add_tag(GArray *tags, Tag tag)
{
    if (!has_tag(tags, tag))
        g_array_sort(g_array_append_val(tags, tag), compare_tags);
}

/* Takes over `ops`. */
static Profile profile_of(const Placer *placer, Seq cut, GArray *ops)
{
    const Trace *trace = placer->evaluator->plan->trace;
    const Seq ack = trace->acks_size ? last_ack(trace, cut) : 0;
    const Profile profile = {.ops = ops,
                             .tag_of_op = ARRAY_NEW(Tag),
                             .tags = ARRAY_NEW(Tag),
                             .has_acks = ack > 0,
                             .size = failure_size(ops, cut)};
    ARRAY_EACH (const Seq, seq, ops) {
        const bool is_ablated =
            placer->baseline && plan_op_durable_at(placer->baseline, *seq) <= cut;
        const Tag tag = placer->marks[*seq] << TAG_BITS | (*seq < ack ? TAG_BEFORE_ACK : 0) |
                        (is_ablated ? TAG_ABLATED : 0);
        g_array_append_val(profile.tag_of_op, tag);
        add_tag(profile.tags, tag);
    }
    return profile;
}

static void profile_clear(Profile *profile)
{
    g_array_unref(profile->ops);
    g_array_unref(profile->tag_of_op);
    g_array_unref(profile->tags);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Profile, profile_clear)

static Profile profile_of_losses(const Placer *placer, Seq cut, const GArray *losses)
{
    return profile_of(placer, cut, losses_ops(placer->evaluator->plan->effects, losses));
}

/* A failure that is smaller than the pattern's own does not match: it makes a better example. */
static const Pattern *match(const Findings *findings, const Profile *profile, const char *symptom)
{
    ARRAY_EACH (const Pattern, pattern, findings->patterns) {
        bool is_match = pattern->finding->symptom == symptom &&
                        pattern->has_acks == profile->has_acks && pattern->size <= profile->size;
        for (guint i = 0; is_match && i < pattern->tags->len; i++)
            is_match = has_tag(profile->tags, g_array_index(pattern->tags, Tag, i));
        if (is_match)
            return pattern;
    }
    return NULL;
}

static Hash hash_tags(Hash salt, const GArray *tags)
{
    return HASH_OF(salt, hash_bytes(tags->data, tags->len * sizeof(Tag)));
}

/* Whether it is still to be asked if the pattern hides another cause in such a state. */
static bool needs_probe(const Findings *findings, const Pattern *pattern, const Profile *profile)
{
    const Hash mixture = hash_tags(pattern->finding->cause, profile->tags);
    return profile->tags->len > pattern->tags->len &&
           g_hash_table_size(findings->probed) < MAX_PROBES &&
           !g_hash_table_contains(findings->probed, &mixture);
}

Finding *placer_recognize(Placer *placer, Seq cut, const GArray *losses, const char *symptom)
{
    g_auto(Profile) profile = profile_of_losses(placer, cut, losses);
    const Pattern *pattern = match(placer->findings, &profile, symptom);
    return pattern && !needs_probe(placer->findings, pattern, &profile) ? pattern->finding : NULL;
}

static bool fails_without(Shrinker *shrinker, const Profile *profile, GArray *tags)
{
    g_autoptr(GArray) restored = ARRAY_NEW(Seq);
    for (guint i = 0; i < profile->ops->len; i++)
        if (has_tag(tags, g_array_index(profile->tag_of_op, Tag, i)))
            g_array_append_val(restored, g_array_index(profile->ops, Seq, i));
    return restored->len &&
           shrink_by_restoring(shrinker, (const Seq *)(void *)restored->data, restored->len);
}

/* NULL if no known pattern explains the failure. The shrinker then has a state to go on from. */
static Finding *find_known(Placer *placer, Shrinker *shrinker)
{
    Findings *findings = placer->findings;
    g_auto(Profile) profile =
        profile_of_losses(placer, shrinker->smallest->cut, shrinker->smallest->losses);
    const Pattern *pattern = match(findings, &profile, shrinker->symptom);
    if (!pattern || !needs_probe(findings, pattern, &profile))
        return pattern ? pattern->finding : NULL;
    g_hash_table_add(findings->probed, hash_key(hash_tags(pattern->finding->cause, profile.tags)));
    return fails_without(shrinker, &profile, pattern->tags) ? find_known(placer, shrinker)
                                                            : pattern->finding;
}

/* Under ablation the question is what the missing syncs do, so the other losses go first. */
static void restore_unablated(const Placer *placer, Shrinker *shrinker)
{
    g_auto(Profile) profile =
        profile_of_losses(placer, shrinker->smallest->cut, shrinker->smallest->losses);
    g_autoptr(GArray) others = ARRAY_NEW(Tag);
    ARRAY_EACH (const Tag, tag, profile.tags)
        if (!(*tag & TAG_ABLATED))
            g_array_append_val(others, *tag);
    fails_without(shrinker, &profile, others);
}

/* One missing sync is one cause, before an ack or after it. */
static Hash cause_of(const Placer *placer, const State *shrunk, Seq opener, const Profile *roots,
                     const char *symptom)
{
    if (!shrunk->losses->len)
        return HASH_OF(hash_text(symptom), placer->marks[opener], 0);
    g_autoptr(GArray) tags = ARRAY_NEW(Tag);
    ARRAY_EACH (const Tag, tag, roots->tags)
        add_tag(tags, *tag & ~(Tag)TAG_BEFORE_ACK);
    return hash_tags(hash_text(symptom), tags);
}

static char *summarize(Evaluator *evaluator, const State *state, guint lost_count)
{
    if (!lost_count && !state->cut)
        return g_strdup("the starting state fails, with nothing lost");
    g_autofree char *op =
        op_describe(&evaluator->cursor, state_first_lost(evaluator->plan->effects, state));
    if (!lost_count)
        return g_strdup_printf("cut after %s, with nothing lost", op);
    const Effect *first =
        effect_at(evaluator->plan->effects, g_array_index(state->losses, Loss, 0).effect);
    const bool is_a_part =
        first->part == PART_TIMES && effects_of_op(evaluator->plan->effects, first->seq).count;
    const char *lost = is_a_part ? "lost the time of" : "lost";
    if (lost_count > 1)
        return g_strdup_printf("%s %s, and %u more operation%s", lost, op, lost_count - 1,
                               plural(lost_count - 1));
    return g_strdup_printf("%s %s", lost, op);
}

static Finding *finding_for(Findings *findings, Hash cause, Hash state, const Verdict *verdict)
{
    Finding *finding = g_hash_table_lookup(findings->by_example, &state)
                           ?: g_hash_table_lookup(findings->by_cause, &cause);
    if (!finding) {
        finding = g_new(Finding, 1);
        *finding = (Finding){.cause = cause,
                             .kind = verdict->kind,
                             .symptom = verdict->symptom,
                             .first_verdict = verdict,
                             .rank = UINT64_MAX};
        g_hash_table_insert(findings->by_cause, hash_key(cause), finding);
    }
    return finding;
}

/* `shrunk` explains the candidate. True if that is now the finding's example. */
static bool offer_example(Placer *placer, Finding *finding, const State *candidate,
                          const State *shrunk, GError **error)
{
    g_autoptr(GArray) ops = losses_ops(placer->evaluator->plan->effects, shrunk->losses);
    const uint64_t size = failure_size(ops, shrunk->cut);
    if (finding->rank <= ((uint64_t)HARM_LOST << HARM_SHIFT | size))
        return false;
    const Harm harm =
        harm_of_failure(placer->evaluator, candidate, placer->workload_has_acks, error);
    const uint64_t rank = (uint64_t)harm << HARM_SHIFT | size;
    if (!harm || rank >= finding->rank)
        return false;
    finding->harm = harm;
    finding->rank = rank;
    g_free(finding->summary);
    finding->summary = summarize(placer->evaluator, shrunk, ops->len);
    return true;
}

static Finding *place_unknown(Placer *placer, Shrinker *shrinker, const State *failure,
                              State **example)
{
    if (placer->baseline)
        restore_unablated(placer, shrinker);
    shrink_losses(shrinker);
    g_auto(Profile) all =
        profile_of_losses(placer, shrinker->smallest->cut, shrinker->smallest->losses);
    g_auto(Profile) roots =
        profile_of(placer, shrinker->smallest->cut, losses_roots(placer->set, shrinker->smallest));
    g_auto(Profile) as_found = profile_of(placer, failure->cut, g_array_ref(roots.ops));
    const Seq opener = failure->patch ? shrinker->smallest->cut : shrink_to_prefix(shrinker);
    if (shrinker->error)
        return NULL;
    const State *shrunk = shrinker->smallest, *candidate = failure->patch ? failure : shrunk;
    const Hash state = HASH_OF(candidate->digest, hash_text(shrinker->symptom));
    Finding *finding =
        finding_for(placer->findings, cause_of(placer, shrunk, opener, &roots, shrinker->symptom),
                    state, &evaluator_entry(placer->evaluator, failure)->verdict);
    if (roots.tags->len)
        ARRAY_PUSH(placer->findings->patterns, Pattern, .tags = g_array_ref(as_found.tags),
                   .has_acks = as_found.has_acks, .size = all.size, .finding = finding);
    if (offer_example(placer, finding, candidate, shrunk, &shrinker->error)) {
        g_hash_table_insert(placer->findings->by_example, hash_key(state), finding);
        *example = state_fork(candidate);
    }
    return finding;
}

Finding *placer_place(Placer *placer, const State *failure, State **example, GError **error)
{
    const Verdict *verdict = &evaluator_entry(placer->evaluator, failure)->verdict;
    Shrinker shrinker = {.evaluator = placer->evaluator,
                         .set = placer->set,
                         .symptom = verdict->symptom,
                         .acks = placer->baseline ? KEEP_ALL_ACKS
                                                  : (verdict->harm ? KEEP_NO_ACK : KEEP_FIRST_ACK),
                         .smallest = state_fork(failure)};
    g_assert(shrinker.symptom);
    Finding *finding =
        find_known(placer, &shrinker) ?: place_unknown(placer, &shrinker, failure, example);
    state_free(shrinker.smallest);
    if (!shrinker.error)
        return finding;
    g_propagate_error(error, shrinker.error);
    return NULL;
}
