#include <inttypes.h>
#include <stdio.h>

#include "cli/campaigns/campaign_options.h"
#include "cli/results/summary.h"
#include "crashgen/check/registry.h"
#include "crashgen/kernel/confirm.h"
#include "trace/format/describe.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/text.h"

enum { SHOWN_DIFFERENCES = 6 };

static bool may_run(const StoredOutcome *outcome, bool is_trusted, GError **error)
{
    if (!outcome->argument)
        return true;
    g_autofree char *commands = checker_describe(outcome->checker, outcome->argument);
    note("the stored checker: %s", commands);
    if (outcome->is_ours || is_trusted)
        return true;
    char answer[8] = "";
    if (isatty(STDIN_FILENO) && isatty(STDERR_FILENO)) {
        fputs("It comes from somebody else's file. Run it? [y/N] ", stderr);
        if (fgets(answer, sizeof answer, stdin) && g_ascii_tolower(*answer) == 'y')
            return true;
    }
    return fail(error,
                "that checker comes from somebody else's file, so it was not run. Read it and "
                "add --trust, give your own --check, or write the state out with --into");
}

static void print_output(const Verdict *verdict)
{
    g_autofree char *output = text_escape(verdict->output ?: "", -1, ESCAPE_KEEP_LINES);
    if (*g_strchomp(output))
        puts(output);
}

static void print_failure(const Verdict *verdict)
{
    g_autofree char *symptom = text_escape(verdict->symptom, -1, ESCAPE_ONE_LINE);
    if (strcmp(verdict->symptom, verdict->kind) == 0)
        puts(verdict->kind);
    else
        printf("%s (%s)\n", verdict->kind, symptom);
}

/* `stored` is the symptom that it should have; NULL if that is not known. */
static Status tell_verdict(const StoredOutcome *outcome, const Verdict *verdict, const char *stored)
{
    print_output(verdict);
    if (!verdict->kind) {
        printf("outcome %" PRId64 " passes%s\n", outcome->id, outcome->kind ? " now" : "");
        return STATUS_OK;
    }
    const bool has_changed = stored && strcmp(stored, verdict->symptom) != 0;
    printf("outcome %" PRId64 " fails%s: ", outcome->id,
           has_changed ? " in another way" : (outcome->kind ? " again" : ""));
    print_failure(verdict);
    if (has_changed)
        note("its stored symptom is: %s", stored);
    return STATUS_FAILED_STATE;
}

static Status ask_kernel(Evaluator *evaluator, const State *failure, const char *symptom,
                         const VolumeOptions *volume, GError **error)
{
    g_auto(Confirmation) answer = {0};
    if (!confirm_on_kernel(evaluator, failure, symptom, volume, &answer, error))
        return STATUS_ERROR;
    const KernelSearch *tried = &answer.tried;
    if (!answer.failing) {
        printf(
            "no real %s state failed in this way. Tried: %u replays with varied commits and "
            "writeback, %u crash images (%u unmountable), %u distinct states (%u like this one), "
            "cuts %d to %d. That does not prove it safe.\n",
            volume->type, tried->replays, tried->images, tried->unmountable, answer.states,
            answer.checked, tried->first_cut, tried->last_cut);
        return STATUS_OK;
    }
    print_output(&answer.verdict);
    g_autoptr(GPtrArray) differences =
        tree_describe_diff(&answer.failing->intact, &answer.failing->tree);
    for (guint i = 0; i < MIN(differences->len, (guint)SHOWN_DIFFERENCES); i++)
        puts(differences->pdata[i]);
    printf("confirmed: a real %s crash image, cut after operation %d, fails the checker (%s)\n",
           volume->type, answer.failing->cut, answer.verdict.kind);
    return STATUS_FAILED_STATE;
}

static Status ask_kernels(Evaluator *evaluator, const State *failure, const char *symptom,
                          const Study *study, GError **error)
{
    Status worst = STATUS_OK;
    ARRAY_EACH (const Source, source, study->sources) {
        const VolumeOptions volume = {.type = source->filesystem,
                                      .mkfs_options = study->options.source_options.mkfs_options,
                                      .mount_options = study->options.source_options.mount_options};
        const Status status = ask_kernel(evaluator, failure, symptom, &volume, error);
        if (status == STATUS_ERROR)
            return status;
        worst = MAX(worst, status);
    }
    return worst;
}

static bool can_ask_kernels(const Reconstruction *rebuilt, const Study *study, GError **error)
{
    if (rebuilt->parent || rebuilt->outcome->dropped_syncs)
        return fail(error, "--model: the kernel replays only a trace as it was recorded, not one "
                           "from --depth or ablate");
    ARRAY_EACH (const Source, source, study->sources)
        if (!source->observes)
            return fail(error, "--model: repro asks only the kernel-* models; `show` lists the "
                               "others that allow the state");
    return true;
}

static Status check_rebuilt(const Reconstruction *rebuilt, const CheckerSpec *spec,
                            const CampaignFlags *flags, GError **error)
{
    const StoredOutcome *outcome = rebuilt->outcome;
    const Plan *plan = reconstruction_first(rebuilt)->plan;

    if (flags->model && !can_ask_kernels(rebuilt, &flags->study, error))
        return STATUS_ERROR;
    g_autoptr(Checker) checker = checker_new(spec, plan, error);
    if (!checker)
        return STATUS_ERROR;
    if (rebuilt->parent && !checker->record)
        return status_of(fail(error, "a cut in a recovery can be checked only by a command"));
    interrupt_catch();
    const bool is_stored_checker = !flags->check && !flags->check_wal;
    const char *stored = is_stored_checker ? outcome->symptom : NULL;
    g_autoptr(GHashTable) cache = verdict_cache_new();
    g_autoptr(SymptomReader) symptoms =
        symptom_reader_new(plan->trace, symptom_detail(stored), stored ? outcome->noise : NULL);
    g_auto(Evaluator) evaluator = evaluator_new(plan, checker, cache, symptoms);
    char digest[HASH_TEXT_SIZE];
    evaluator_identify(&evaluator, rebuilt->state);
    if (is_stored_checker &&
        strcmp(hash_format(rebuilt->state->digest, digest), outcome->digest) != 0)
        return status_of(
            fail(error, "damaged: the state that was built is not the one that was stored"));
    g_auto(Verdict) final = {0};
    g_auto(Verdict) verdict = {0};
    if (!evaluator_check_final(&evaluator, &final, error) ||
        !evaluator_check_for(&evaluator, rebuilt->state, stored, &verdict, error) ||
        (!verdict.kind && !checker_validate(checker, error)))
        return STATUS_ERROR;
    /* Only the stored failure is worth asking the kernel about. */
    if (flags->model && verdict.kind && (!stored || strcmp(stored, verdict.symptom) == 0))
        return ask_kernels(&evaluator, rebuilt->state, verdict.symptom, &flags->study, error);
    return tell_verdict(outcome, &verdict, stored);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CampaignFlags) flags = {0};
    g_autofree char *into = NULL;
    gboolean trust = false;
    campaign_flags_add_checker(&flags, invocation);
    ADD_OPTIONS(
        invocation,
        TEXT_OPTION("into", 0, &into, "DIR", "Write the state to a new or empty directory instead"),
        TEXT_OPTION("timeout", 0, &flags.timeout, "DURATION",
                    "For the checker (as in the campaign)"),
        TEXT_OPTION("model", 0, &flags.model, "LIST",
                    "Ask a real kernel instead: kernel-ext4, kernel-xfs or kernel-btrfs"),
        FLAG_OPTION("trust", &trust, "Run the stored checker of somebody else's file"));
    campaign_flags_add_kernel(&flags, invocation);
    cli_add_db(invocation);
    g_autoptr(Reconstruction) rebuilt =
        cli_parse(invocation, error)
            ? load_typed_outcome(invocation->db, invocation->arguments[0], error)
            : NULL;
    if (!rebuilt)
        return STATUS_ERROR;
    if (into)
        return status_of(reconstruction_write_out(rebuilt, into, error));
    const StoredOutcome *outcome = rebuilt->outcome;
    const bool is_stored_checker = !flags.check && !flags.check_wal;
    const Target stored = {.checker = is_stored_checker ? outcome->checker : NULL,
                           .default_models = "posix"};
    if (!campaign_flags_resolve(&flags, &stored, error))
        return STATUS_ERROR;
    CheckerSpec spec = flags.study.options.checker;
    spec.directory = spec.directory ?: outcome->directory;
    spec.timeout = flags.timeout ? spec.timeout : outcome->timeout;
    spec.never_reuses = true;
    spec.shares_network |= is_stored_checker && outcome->shares_network;
    if (is_stored_checker) {
        if (!may_run(outcome, trust, error))
            return STATUS_ERROR;
        spec.argument = outcome->argument;
        /* Its relative paths start there. */
        if (outcome->argument && !flags.dir && outcome->working_directory &&
            chdir(outcome->working_directory) != 0)
            note("%s is gone, so the checker runs here", outcome->working_directory);
    }
    return check_rebuilt(rebuilt, &spec, &flags, error);
}

const Command repro_command = {
    .name = "repro",
    .usage = "ID",
    .summary = "Check a crash state again, or write it out as a plain directory",
    .details =
        "The results file is all that it needs. The stored checker runs where the campaign ran.\n"
        "With --into, the acks from before the cut are in DIR/" ACKS_NAME ".\n\n"
        "Example:\n"
        "  powercut repro 17\n"
        "  powercut repro 17 --model kernel-ext4\n"
        "  powercut repro 17 --into crashed\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
