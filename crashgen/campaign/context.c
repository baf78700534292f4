#include "crashgen/campaign/context.h"

#include "crashgen/model/recipe.h"
#include "util/interrupt.h"

enum { SAVE_INTERVAL = 5 * LEDGER_TICK };

Ledger ledger_open(Results *results, const CampaignOptions *options)
{
    const int64_t now = g_get_monotonic_time();
    return (Ledger){
        .results = results,
        .options = options,
        .row = {.workload = options->workload,
                .policy = options->policy,
                .model = options->model->name,
                .seed = options->seed,
                .sector = options->sector,
                .checker = options->checker.type,
                .argument = options->checker.argument,
                .directory = options->checker.directory,
                .timeout = options->checker.timeout,
                .dropped_syncs = options->dropped_syncs,
                .shard = options->shard,
                .shards = options->shards},
        .known = knowledge_table_new(),
        .findings = findings_new(),
        .recoveries = g_ptr_array_new_with_free_func((GDestroyNotify)trace_free),
        .progress = {.label = g_strjoin(" ", options->model->name, options->policy, NULL),
                     .started = now,
                     .total = options->states == STATES_ALL ? STATES_ALL
                                                            : options->states / options->shards,
                     .deadline = options->time ? now + options->time : INT64_MAX},
        .next_save = now + SAVE_INTERVAL,
    };
}

void ledger_fail(Ledger *ledger, GError *error)
{
    if (ledger->error || interrupt_signal())
        g_clear_error(&error);
    else
        ledger->error = error;
}

bool ledger_is_over(const Ledger *ledger)
{
    return ledger->error || interrupt_signal();
}

void ledger_save(Ledger *ledger)
{
    ledger->row.seconds =
        (double)(g_get_monotonic_time() - ledger->progress.started) / G_TIME_SPAN_SECOND;
    results_save(ledger->results, &ledger->row, ledger->error ? NULL : &ledger->error);
    ledger->next_save = g_get_monotonic_time() + SAVE_INTERVAL;
}

bool ledger_close(Ledger *ledger, CampaignRow *row, GError **error)
{
    ledger->row.exhaustive = !ledger->has_gaps && !ledger_is_over(ledger);
    if (ledger->proves_nothing || !ledger->row.operations)
        results_abandon(ledger->results, &ledger->row);
    else
        ledger_save(ledger);
    progress_erase();
    *row = ledger->row;
    g_hash_table_unref(ledger->known);
    findings_free(ledger->findings);
    g_ptr_array_unref(ledger->recoveries);
    g_free(ledger->progress.label);
    if (ledger->error)
        g_propagate_error(error, ledger->error);
    return !ledger->error;
}

void ledger_tick(Ledger *ledger, Judge *judge)
{
    const int64_t now = g_get_monotonic_time();
    ledger->row.checker_runs += judge->runs;
    judge->runs = 0;
    if (now < ledger->next_tick)
        return;
    ledger->next_tick = now + LEDGER_TICK;
    ledger->progress.done = ledger->row.states;
    ledger->progress.failed = ledger->row.failed;
    progress_show(&ledger->progress);
    if (now >= ledger->next_save && !ledger->error)
        ledger_save(ledger);
}

void ledger_enter(Ledger *ledger, const Effects *effects, const State *state, Knowledge *knowledge,
                  const char *output, const Knowledge *parent)
{
    const char *kind = knowledge->verdict.kind;
    ledger->row.states += !knowledge->is_stored;
    ledger->row.failed += !knowledge->is_stored && kind;
    knowledge->is_counted = knowledge->is_stored = true;
    results_queue_outcome(ledger->results,
                          &(OutcomeRow){
                              .id = &knowledge->outcome,
                              .parent = parent ? &parent->outcome : NULL,
                              .trace = effects->trace,
                              .cut = state->cut,
                              .digest = state->digest,
                              .kind = kind,
                              .output = g_strdup(output),
                              .recipe = recipe_write(effects, state->losses),
                              .patch = state->patch ? g_bytes_ref(state->patch) : NULL,
                              .leads_deeper = ledger->options->depth > 1,
                              .lost = kind ? losses_ops(effects, state->losses) : NULL,
                          });
}
