/* Which searches an exploration makes, and what it can claim after them.
 *
 * A claim needs two sweeps if the checker may read times: one for the digests, and one for the
 * states that differ from those only in their times, which has a budget of its own. */
#include "crashgen/campaign/exploration.h"

#include "crashgen/sampling/sampling.h"
#include "util/array.h"

enum {
    VARIANTS_PER_STATE = 8, /* of the budget, in a second sweep */
    /* A count of the states with few losses gives up after this many, or as much work as these. */
    MOST_COUNTED = 100 * 1000,
    BASE_EFFORT = 20 * 1000,
    EFFORT_PER_STATE = 32,
    PARTS_OF_TIME = 10, /* of which that count takes one at most */
    LIKELIEST_FIRST = 400,
};

typedef struct {
    Exploration *exploration;
    GHashTable *digests;
    uint64_t most;
    int64_t deadline;
} Census;

static Offer count_state(void *context, Seq cut, GArray *offered)
{
    Census *census = context;
    Exploration *exploration = census->exploration;
    g_autoptr(GArray) losses = offered;
    if (campaign_is_over(exploration->campaign) || g_get_monotonic_time() > census->deadline)
        return OFFER_STOP;
    if (!exploration_wants(exploration, cut, losses))
        return OFFER_SEEN;
    g_autoptr(State) state = evaluator_build(exploration->evaluator, cut, g_array_ref(losses));
    if (g_hash_table_contains(exploration->campaign->digests, &state->digest) ||
        !g_hash_table_add(census->digests, hash_key(state->digest)))
        return OFFER_SEEN;
    return g_hash_table_size(census->digests) > census->most ? OFFER_STOP : OFFER_NEW;
}

static bool census_changes_promises(void *context, Seq seq)
{
    const Search *search = &((Census *)context)->exploration->request.search;
    return search->changes_promises(search->context, seq);
}

/* The most losses, up to 1, whose states the budget is enough for; `cost` is their number. All the
 * prefixes are worth only half of a budget. */
static Completeness affordable_losses(Exploration *self, uint64_t *cost)
{
    const uint64_t budget = MIN(self->request.search.budget, self->room);
    const int64_t now = g_get_monotonic_time();
    g_autoptr(GHashTable) digests = hash_table_new(NULL);
    Census census = {.exploration = self,
                     .digests = digests,
                     .most = budget == STATES_ALL ? MOST_COUNTED : budget,
                     .deadline = now + (self->deadline - now) / PARTS_OF_TIME};
    Search search = self->request.search;
    search.budget = STATES_ALL;
    search.offer = count_state;
    search.changes_promises = census_changes_promises;
    search.context = &census;
    search.most_effort = BASE_EFFORT + EFFORT_PER_STATE * census.most;
    if (!search_losses(&search, 0).is_finished)
        return COMPLETE_TO_NONE;
    *cost = g_hash_table_size(digests);
    const LossesCovered single = search_losses(&search, 1);
    if (!single.is_finished || single.too_large)
        return *cost <= budget / 2 ? 0 : COMPLETE_TO_NONE;
    *cost = g_hash_table_size(digests);
    return 1;
}

/* The checker has answered for every digest. If it learnt no time in doing so, each of their
 * variants would have given it the same, and none need be built. */
static bool variants_can_differ(const Exploration *self)
{
    const Checker *checker = self->evaluator->checker;
    const bool has_seen_all_runs =
        exploration_is_of_workload(self) && !self->campaign->sink->earlier_outcomes;
    return has_seen_all_runs ? checker_has_read_times(checker) : checker->reads_times;
}

/* For `losses`, or with COMPLETE_TO_ALL for every state. A lost time counts as one loss. */
static bool sweep_variants(Exploration *self, Completeness losses)
{
    Search *search = &self->request.search;
    if (!exploration_settle(self))
        return false;
    if (!variants_can_differ(self))
        return true;
    const Search before = *search;
    self->takes_all_variants = search->tells_times_apart = true;
    search->budget = self->budget == STATES_ALL ? STATES_ALL : self->budget * VARIANTS_PER_STATE;
    bool is_finished;
    if (losses == COMPLETE_TO_ALL) {
        is_finished = search_every_cut(search);
    } else {
        if (losses)
            search_losses(search, (uint32_t)losses - 1);
        search->loses_times = false;
        is_finished = search_losses(search, (uint32_t)losses).is_finished;
    }
    *search = before;
    self->takes_all_variants = false;
    return exploration_settle(self) && is_finished;
}

/* Returns COMPLETE_TO_ALL if no state has that many losses; their times are then still to do. */
static Completeness cover_losses(Exploration *self, Completeness most)
{
    Completeness complete_to = /* from before it was resumed */
        exploration_is_of_workload(self) ? self->campaign->totals.complete_to : COMPLETE_TO_NONE;
    for (Completeness losses = complete_to + 1; losses <= most; losses++) {
        const LossesCovered covered = search_losses(&self->request.search, (uint32_t)losses);
        if (!covered.is_finished || !sweep_variants(self, losses))
            break;
        const bool is_unbroken = complete_to == losses - 1;
        if (covered.too_large && is_unbroken && !self->parent) {
            progress_erase();
            note("--losses: operation %d can tear in more than %d ways. Each of its parts was lost "
                 "alone, and with all before it and all after it, which is not complete",
                 covered.too_large, MOST_TEARS);
        }
        if (!covered.too_large && is_unbroken)
            complete_to = losses;
        if (!covered.has_states && losses)
            return is_unbroken ? COMPLETE_TO_ALL : complete_to;
    }
    return complete_to;
}

static bool cover_all(Exploration *self)
{
    const Source *source = &self->campaign->options->source;
    GError *error = NULL;
    const bool has_every_digest = source->run(source, &self->request, &error);
    campaign_fail(self->campaign, error);
    return has_every_digest && sweep_variants(self, COMPLETE_TO_ALL);
}

static Completeness cover_affordable_losses(Exploration *self)
{
    Search *search = &self->request.search;
    uint64_t cost = 0;
    const Completeness most = affordable_losses(self, &cost);
    if (most == COMPLETE_TO_NONE)
        return most;
    /* Time, or the user's patience, may run out. */
    search_likeliest(search, MIN(MIN(search->budget, self->room) - cost, LIKELIEST_FIRST));
    const Completeness covered = cover_losses(self, most);
    return MIN(covered, most);
}

static bool adds_nothing(const Plan *plan, const Plan *baseline)
{
    return baseline && memcmp(plan->durable_at, baseline->durable_at,
                              effects_id_count(plan->effects) * sizeof(Seq)) == 0;
}

static bool has_every_cut(const Search *search)
{
    return search->first_cut == 0 && search->last_cut == search->plan->trace->last;
}

/* By the checker's own reasoning, with no sample. */
static bool is_decided(Exploration *self)
{
    Checker *checker = self->evaluator->checker;
    const CampaignOptions *options = self->campaign->options;
    return checker->decide && !options->source.observes && !options->limits_losses &&
           !self->baseline && has_every_cut(&self->request.search) &&
           checker->decide(checker, &self->request.search) && exploration_settle(self);
}

static Completeness cover_cuts(Exploration *self)
{
    const CampaignOptions *options = self->campaign->options;
    if (self->campaign->totals.exhaustive &&
        exploration_is_of_workload(self)) /* before it was resumed */
        return COMPLETE_TO_ALL;
    if (adds_nothing(self->evaluator->plan, self->baseline))
        return exploration_settle(self) ? COMPLETE_TO_ALL : COMPLETE_TO_NONE;
    if (is_decided(self)) {
        if (!options->has_default_states) /* a number that was asked for is checked all the same */
            cover_all(self);
        return COMPLETE_TO_ALL;
    }
    Completeness covered = COMPLETE_TO_NONE;
    if (options->limits_losses) {
        covered = cover_losses(self, (Completeness)options->losses);
        if (covered != COMPLETE_TO_ALL)
            return covered;
        covered = 0;
    } else if (!options->source.observes) {
        covered = cover_affordable_losses(self);
    }
    return cover_all(self) ? COMPLETE_TO_ALL : covered;
}

Completeness exploration_cover(Exploration *self)
{
    const Search *search = &self->request.search;
    const Completeness covered = cover_cuts(self);
    if (has_every_cut(search) || !exploration_is_of_workload(self))
        return covered;
    progress_erase();
    if (covered == COMPLETE_TO_ALL)
        note("cuts %d to %d: every state was checked", search->first_cut, search->last_cut);
    else if (covered != COMPLETE_TO_NONE)
        note("cuts %d to %d: complete to --losses %d", search->first_cut, search->last_cut,
             covered);
    return COMPLETE_TO_NONE;
}
