/* The end of a pass: its failures become findings in the results. */
#include "crashgen/campaign/exploration.h"
#include "crashgen/model/recipe.h"
#include "util/array.h"

static bool place_failure(Pass *pass, Draft *draft, const Note *failure, GError **error)
{
    Ledger *ledger = pass->ledger;
    Judge *judge = pass->judge;
    g_autoptr(GArray) losses =
        recipe_read(judge->plan->effects, failure->cut, failure->recipe, error);
    if (!losses)
        return false;
    g_autoptr(State) smallest = NULL;
    const char *kind = failure->knowledge->verdict.kind;
    const bool is_real = judge->plan->model->kernel;
    Finding *finding = is_real ? findings_place_real(ledger->findings, judge, draft, failure->cut,
                                                     losses, kind, &smallest)
                               : findings_place(ledger->findings, judge, draft, failure->cut,
                                                losses, kind, &smallest, error);
    if (!finding)
        return false;
    if (smallest) {
        Knowledge *knowledge = is_real ? failure->knowledge : judge_recall(judge, smallest->digest);
        if (!is_real)
            ledger_enter(ledger, judge->plan->effects, smallest, knowledge,
                         knowledge->verdict.output, pass->parent);
        results_queue_finding(
            ledger->results,
            &(FindingRow){finding->cause, kind,
                          g_strconcat(pass->parent ? "in recovery: " : "", finding->summary, NULL),
                          &knowledge->outcome, finding->size});
    }
    results_queue_membership(ledger->results, &failure->knowledge->outcome, finding->cause);
    return true;
}

void pass_group_failures(Pass *pass)
{
    Ledger *ledger = pass->ledger;
    g_autoptr(Draft) draft = pass->failing->len ? draft_new(pass->judge->plan) : NULL;
    if (draft && !pass->judge->checker->is_quick && !ledger->error) /* shrinking may take long */
        ledger_save(ledger);
    ledger->progress.is_shrinking = true;
    ARRAY_EACH (const Note, failure, pass->failing) {
        if (!ledger->error)
            place_failure(pass, draft, failure, &ledger->error);
        ledger_tick(ledger, pass->judge);
    }
    ledger->progress.is_shrinking = false;
    ledger_tick(ledger, pass->judge);
}
