#include "workloads/simulator/bounded_search.h"

#include "crashgen/sampling/sampling.h"
#include "util/array.h"

/* A schedule is its departures from the plain course, on which the actor that runs goes on, or else
 * the first that is ready. Each departure follows an earlier one's schedule. */
typedef struct {
    uint32_t earlier; /* an index; the first departure stands for none */
    uint32_t step;
    ActorId actor;
    uint32_t preemptions;
    gpointer move;
} Departure;

typedef struct {
    BoundedSearch *search;
    Simulation *simulation;
    MemoryDisk *disk;
    GArray *departures;
    /* A *move* is a state and the actor that is to run. By 64 bits of its hash: 1 more than the
     * fewest preemptions with which it has been taken, or put among the departures. */
    GHashTable *moves;
    GHashTable *crash_keys;
    /* Of one run. */
    Run run;
    uint32_t departure, step;
    GArray *ahead; /* of Departure: those that it has still to make, the next last */
    gpointer last_move;
    bool is_abandoned;
} Searcher;

static gpointer table_key(Hash hash)
{
    return GSIZE_TO_POINTER((uint64_t)hash);
}

/* False if it was claimed before with as few preemptions. */
static bool claim(Searcher *self, gpointer move, uint32_t preemptions)
{
    if (self->search->watch)
        return true;
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(self->moves, move));
    if (known && known - 1 <= preemptions)
        return false;
    g_hash_table_insert(self->moves, move, GUINT_TO_POINTER(preemptions + 1));
    return true;
}

static Hash meet_crash_key(Searcher *self)
{
    const Hash key = memory_disk_crash_key(self->disk);
    if (g_hash_table_add(self->crash_keys, table_key(key))) {
        self->run.first_new_cut = MIN(self->run.first_new_cut, memory_disk_cut(self->disk));
        self->search->crash_keys++;
        self->search->sum_of_crash_keys += key;
    }
    return key;
}

/* All but the descriptors. */
static Hash hash_state(Searcher *self, const Scheduler *scheduler)
{
    Hash memories = 0; /* as a set, so it does not matter which writer begins */
    for (ActorId actor = 0; actor < scheduler_count(scheduler); actor++)
        memories += scheduler_memory(scheduler, actor);
    return HASH_OF(memories, simulation_hash_memory(self->simulation), meet_crash_key(self));
}

static ActorId plain_choice(const Scheduler *scheduler, Turn turn)
{
    if (turn.running != NO_ACTOR)
        return turn.running;
    for (ActorId actor = 0; actor < scheduler_count(scheduler); actor++)
        if (scheduler_is_ready(scheduler, actor))
            return actor;
    return NO_ACTOR;
}

static gpointer move_of(Hash state, const Scheduler *scheduler, ActorId actor)
{
    return table_key(HASH_OF(state, scheduler_memory(scheduler, actor)));
}

/* Past its last departure a run notes those that others will make. */
static void branch(Searcher *self, const Scheduler *scheduler, Turn turn, ActorId plain)
{
    const BoundedSearch *search = self->search;
    const Hash outcome = hash_state(self, scheduler);
    const Hash state = outcome + memory_disk_hash_descriptors(self->disk);
    const bool preempts = turn.running != NO_ACTOR;
    const uint32_t preemptions = self->run.preemptions + preempts;
    const bool may_depart =
        preemptions <= search->preemptions && (!preempts || !search->only_at_races || turn.is_race);
    if (search->watch)
        search->watch(search->context, self->last_move, outcome + preempts);
    self->last_move = move_of(state, scheduler, plain);
    self->is_abandoned = !claim(self, self->last_move, self->run.preemptions);
    for (ActorId actor = 0; may_depart && actor < scheduler_count(scheduler); actor++) {
        if (actor == plain || !scheduler_is_ready(scheduler, actor))
            continue;
        gpointer move = move_of(state, scheduler, actor);
        if (claim(self, move, preemptions))
            ARRAY_PUSH(self->departures, Departure, .earlier = self->departure, .step = self->step,
                       .actor = actor, .preemptions = preemptions, .move = move);
    }
    if (self->is_abandoned) /* last, as it changes who is ready */
        simulation_abandon(self->simulation);
}

static ActorId choose(void *context, const Scheduler *scheduler, Turn turn)
{
    Searcher *self = context;
    const ActorId plain = plain_choice(scheduler, turn);
    self->step++;
    if (!self->ahead->len) {
        if (!self->is_abandoned && plain != NO_ACTOR)
            branch(self, scheduler, turn, plain);
        return plain;
    }
    const Departure next = ARRAY_LAST(self->ahead, Departure);
    if (next.step != self->step)
        return plain;
    g_array_set_size(self->ahead, self->ahead->len - 1);
    g_assert(scheduler_is_ready(scheduler, next.actor));
    return next.actor;
}

static const Departure *departure_at(const Searcher *self, uint32_t index)
{
    return &g_array_index(self->departures, Departure, index);
}

static bool run_schedule(Searcher *self, uint32_t departure, GError **error)
{
    for (uint32_t at = departure; at; at = departure_at(self, at)->earlier)
        g_array_append_vals(self->ahead, departure_at(self, at), 1);
    self->run = (Run){.disk = self->disk,
                      .preemptions = departure_at(self, departure)->preemptions,
                      .first_new_cut = SEQ_NEVER};
    self->departure = departure;
    self->step = 0;
    self->last_move = departure_at(self, departure)->move;
    self->is_abandoned = false;
    if (!simulation_run(self->simulation, memory_disk_reset(self->disk), choose, self, error))
        return false;
    meet_crash_key(self);
    self->search->runs++;
    self->search->steps += self->step;
    return true;
}

/* Its move may have been taken since with fewer preemptions. */
static bool is_due(const Searcher *self, const Departure *departure, uint32_t preemptions)
{
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(self->moves, departure->move));
    return departure->preemptions == preemptions && (!known || known - 1 == preemptions);
}

bool bounded_search_run(BoundedSearch *search, GError **error)
{
    g_autoptr(Scheduler) scheduler = scheduler_new(ON_FIBERS);
    g_autoptr(Simulation) simulation = simulation_new(search->options, search->policy, scheduler);
    g_autoptr(MemoryDisk) disk = memory_disk_new(search->options, scheduler);
    g_autoptr(GArray) departures = g_array_set_size(ARRAY_NEW(Departure), 1);
    g_autoptr(GArray) ahead = ARRAY_NEW(Departure);
    g_autoptr(GHashTable) moves = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) crash_keys = g_hash_table_new(NULL, NULL);
    Searcher self = {.search = search,
                     .simulation = simulation,
                     .disk = disk,
                     .departures = departures,
                     .moves = moves,
                     .crash_keys = crash_keys,
                     .ahead = ahead};
    for (uint32_t preemptions = 0; preemptions <= search->preemptions; preemptions++)
        for (uint32_t i = 0; i < departures->len; i++) {
            if (!is_due(&self, departure_at(&self, i), preemptions))
                continue;
            if (search->steps > search->most_steps)
                return true;
            if (!run_schedule(&self, i, error))
                return false;
            if (!search->visit(search->context, &self.run))
                return true;
        }
    search->is_finished = true;
    return true;
}
