/* A stage: after each sync of a file, lose each operation on its name that is not yet
 * durable. The program now trusts the file, and the file may not be where it thinks. */
#include "crashgen/sampling/stages.h"
#include "util/array.h"

/* A name that stays pending gains little from being lost after ever more syncs. */
enum { SYNCS_PER_NAME = 8 };

typedef struct {
    Seq cut;
    EffectId name;
} Race;

typedef struct {
    EffectId effect;
    uint32_t syncs;
} PendingName;

typedef struct {
    GArray *names; /* of PendingName */
    Seq last_write;
} File;

typedef struct {
    Search *search;
    GArray *races;
    FairQueue *with_data, *others; /* a sync of data that was written under the name matters most */
    uint32_t taken;
    bool wants_likeliest; /* only where one thread gave the name, another wrote under it, and an ack
                             followed */
} Races;

/* Acks are what an outside checker goes by, so the cut takes in those that follow the sync. */
static Seq cut_after(const Plan *plan, Seq sync, EffectId name)
{
    enum { REACH = 64 };
    const Op *synced = trace_op(plan->trace, sync);
    const Seq limit = MIN(MIN(plan->trace->last, sync + REACH), plan->durable_at[name] - 1);
    Seq cut = sync;
    for (Seq seq = sync + 1; seq <= limit; seq++) {
        const Op *op = trace_op(plan->trace, seq);
        if (op->ino == synced->ino && (op_is_name(op) || (op_is_sync(op) && cut > sync)))
            break;
        if (op->kind == OP_ACK)
            cut = seq;
    }
    return cut;
}

static void add_races(Races *races, File *file, Seq sync)
{
    const Plan *plan = races->search->plan;
    const Op *op = trace_op(plan->trace, sync);
    for (guint i = file->names->len; i-- > 0;) {
        PendingName *name = &g_array_index(file->names, PendingName, i);
        if (plan->durable_at[name->effect] <= sync || name->syncs++ == SYNCS_PER_NAME) {
            g_array_remove_index_fast(file->names, i);
            continue;
        }
        const Op *named = effect_op(plan->effects, name->effect);
        const bool has_new_data = file->last_write > effect_at(plan->effects, name->effect)->seq;
        const Seq cut = cut_after(plan, sync, name->effect);
        if (cut < races->search->first_cut || cut > races->search->last_cut ||
            (races->wants_likeliest && (!has_new_data || named->pid == op->pid || cut == sync)))
            continue;
        fair_queue_add(has_new_data ? races->with_data : races->others,
                       (uint32_t)HASH_OF(named->shape, op->kind, cut > sync, named->pid == op->pid),
                       races->races->len);
        ARRAY_PUSH(races->races, Race, cut, name->effect);
    }
}

static void find_races(Races *races)
{
    const Plan *plan = races->search->plan;
    g_autofree File *files = g_new0(File, plan->trace->last_ino + 1);
    for (Seq seq = 1; seq <= plan->trace->last; seq++) {
        const Op *op = trace_op(plan->trace, seq);
        File *file = &files[op->ino];
        if (op->kind == OP_WRITE) {
            file->last_write = seq;
        } else if (op_is_name(op)) {
            file->names = file->names ?: ARRAY_NEW(PendingName);
            ARRAY_PUSH(file->names, PendingName, effects_of_op(plan->effects, seq).first, 0);
        } else if (op_is_sync(op) && file->names) {
            add_races(races, file, seq);
        }
    }
    for (Ino ino = 0; ino <= plan->trace->last_ino; ino++)
        g_clear_pointer(&files[ino].names, g_array_unref);
}

static bool next_race(void *stage, Candidate *candidate)
{
    Races *races = stage;
    uint32_t index;
    FairQueue *first = races->taken++ % 4 == 3 ? races->others : races->with_data;
    if (!fair_queue_take(first, &index) && !fair_queue_take(races->with_data, &index) &&
        !fair_queue_take(races->others, &index))
        return false;
    const Race *race = &g_array_index(races->races, Race, index);
    *candidate = (Candidate){.cut = race->cut,
                             .index = race->name,
                             .kept = effect_at(races->search->plan->effects, race->name)->seq - 1,
                             .is_single = true};
    return true;
}

static GArray *realize_race(void *stage, const Candidate *candidate)
{
    LossSet *set = ((Races *)stage)->search->set;
    loss_set_lose(set, (Loss){.effect = candidate->index});
    return loss_set_keep_rest(set);
}

static void try_races(Search *search, uint64_t quota, bool wants_likeliest)
{
    g_autoptr(GArray) found = ARRAY_NEW(Race);
    g_autoptr(FairQueue) with_data = fair_queue_new(search->random);
    g_autoptr(FairQueue) others = fair_queue_new(search->random);
    Races races = {.search = search,
                   .races = found,
                   .with_data = with_data,
                   .others = others,
                   .wants_likeliest = wants_likeliest};
    find_races(&races);
    /* If they cannot all be tried, they must not crowd out every other kind of state. */
    search_stage(search, &(Stage){.next = next_race, .realize = realize_race}, &races,
                 !wants_likeliest && found->len <= search->budget ? search->budget : quota);
}

void search_races(Search *search, uint64_t quota)
{
    try_races(search, quota, false);
}

void search_few_races(Search *search, uint64_t quota)
{
    try_races(search, quota, true);
}
