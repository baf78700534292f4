/* A run is decided from its first cut with a new crash key on. All earlier keys have passed, under
 * every model that has not failed yet. */
#include "workloads/simulator/proof.h"

#include "crashgen/check/registry.h"
#include "crashgen/sampling/sampling.h"
#include "util/interrupt.h"

typedef struct {
    Proof *proof;
    GPtrArray *open; /* the Models that have not failed */
    /* The same of strict and posix, asked for or not. Each allows all that later ones and the
     * filesystems do, so as long as it passes it is the only one that has to be decided. */
    GPtrArray *widest;
    GError *error;
} Prover;

static Offer stop_at_failure(void *has_failed, Seq cut, GArray *losses)
{
    g_array_unref(losses);
    *(bool *)has_failed = true;
    return OFFER_STOP;
}

/* True if a state fails, and on an error. */
static bool fails(Prover *self, const Effects *effects, const Model *model, Seq first_cut)
{
    if (self->error)
        return true;
    g_autoptr(Plan) plan = plan_new(effects, model);
    g_autoptr(Checker) checker = wal_recovery_new(NULL, plan, &self->error);
    bool has_failed = false;
    /* With so small a budget it is offered no state that passes. */
    Search search = {.plan = plan,
                     .budget = 1,
                     .first_cut = first_cut,
                     .offer = stop_at_failure,
                     .context = &has_failed};
    if (checker && !checker->decide(checker, &search) && !has_failed)
        error_set(&self->error, 0, "%s: the crash states of a schedule cannot be decided under %s",
                  self->proof->search.policy->name, model->name);
    return has_failed || self->error;
}

/* True if a model that was asked for fails for the first time. */
static bool decide(Prover *self, const Effects *effects, Seq first_cut)
{
    bool is_witness = false;
    while (self->widest->len) {
        if (!fails(self, effects, self->widest->pdata[0], first_cut))
            return is_witness;
        is_witness |= g_ptr_array_remove(self->open, g_ptr_array_remove_index(self->widest, 0));
    }
    for (guint i = self->open->len; i-- > 0;)
        if (fails(self, effects, self->open->pdata[i], first_cut)) {
            g_ptr_array_remove_index(self->open, i);
            is_witness = true;
        }
    return is_witness;
}

static bool visit(void *context, const Run *run)
{
    Prover *self = context;
    Proof *proof = self->proof;
    if (interrupt_signal())
        return fail(&self->error, "interrupted");
    if (run->first_new_cut == SEQ_NEVER)
        return true;
    proof->plain = proof->plain ?: memory_disk_trace(run->disk, &self->error);
    g_autoptr(Trace) trace = proof->plain ? memory_disk_trace(run->disk, &self->error) : NULL;
    g_autoptr(Effects) effects =
        trace ? effects_on_medium(trace, proof->medium, &self->error) : NULL;
    if (effects && decide(self, effects, run->first_new_cut))
        g_ptr_array_add(proof->witnesses, g_steal_pointer(&trace));
    return !self->error && self->open->len;
}

bool proof_run(Proof *proof, GError **error)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    g_autoptr(GPtrArray) widest = g_ptr_array_new();
    for (guint i = 0; i < proof->models->len; i++)
        if (!g_ptr_array_find(open, proof->models->pdata[i], NULL))
            g_ptr_array_add(open, proof->models->pdata[i]);
    g_ptr_array_add(widest, (void *)model_named("strict", NULL));
    g_ptr_array_add(widest, (void *)model_named("posix", NULL));
    Prover self = {.proof = proof, .open = open, .widest = widest};
    proof->witnesses = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free);
    proof->search.visit = visit;
    proof->search.context = &self;
    if (!bounded_search_run(&proof->search, error))
        return false;
    proof->search.is_finished |= !open->len;
    if (self.error)
        g_propagate_error(error, self.error);
    return !self.error;
}

void proof_clear(Proof *proof)
{
    g_clear_pointer(&proof->witnesses, g_ptr_array_unref);
    g_clear_pointer(&proof->plain, trace_free);
}
