#include <inttypes.h>
#include <stdio.h>

#include "cli/campaigns/campaign_options.h"
#include "cli/results/summary.h"
#include "crashgen/check/registry.h"
#include "crashgen/kernel/confirm.h"
#include "trace/format/describe.h"
#include "util/interrupt.h"
#include "util/text.h"

enum { SHOWN_DIFFERENCES = 6 };

static bool may_run(const StoredOutcome *outcome, bool is_trusted, GError **error)
{
    if (!outcome->argument)
        return true;
    note("the stored checker: %s", outcome->argument);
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

static Status check_again(Evaluator *evaluator, const Reconstruction *rebuilt,
                          bool is_stored_checker, GError **error)
{
    const StoredOutcome *outcome = rebuilt->outcome;
    char digest[HASH_TEXT_SIZE];
    evaluator_identify(evaluator, rebuilt->state);
    if (is_stored_checker &&
        strcmp(hash_format(rebuilt->state->digest, digest), outcome->digest) != 0)
        return status_of(
            fail(error, "damaged: the state that was built is not the one that was stored"));
    g_auto(Verdict) verdict = {0};
    if (!evaluator->checker->check(evaluator->checker, rebuilt->state, &verdict, error) ||
        !checker_validate(evaluator->checker, error))
        return STATUS_ERROR;
    print_output(&verdict);
    if (verdict.kind)
        printf("outcome %" PRId64 " fails%s: %s\n", outcome->id, outcome->kind ? " again" : "",
               verdict.kind);
    else
        printf("outcome %" PRId64 " passes%s\n", outcome->id, outcome->kind ? " now" : "");
    return verdict.kind ? STATUS_FAILED_STATE : STATUS_OK;
}

static Status ask_kernel(Evaluator *evaluator, const Reconstruction *rebuilt,
                         const VolumeOptions *volume, GError **error)
{
    g_auto(Confirmation) answer = {0};
    if (!confirm_on_kernel(evaluator, rebuilt->state, volume, &answer, error) ||
        !checker_validate(evaluator->checker, error))
        return STATUS_ERROR;
    const KernelSearch *tried = &answer.tried;
    if (!answer.failing) {
        printf("no real %s state failed the checker. Tried: %u replays with varied commits and "
               "writeback, %u crash "
               "images (%u unmountable), %u distinct states, cuts %d to %d. That does not prove it "
               "safe.\n",
               volume->type, tried->replays, tried->images, tried->unmountable, answer.states,
               tried->first_cut, tried->last_cut);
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

static Status check_rebuilt(const Reconstruction *rebuilt, const CheckerSpec *spec,
                            const CampaignFlags *flags, GError **error)
{
    if (rebuilt->parent && strcmp(spec->type, "command") != 0)
        return status_of(fail(error, "a cut in a recovery can be checked only by a command"));
    g_autoptr(Checker) checker = checker_new(spec, reconstruction_first(rebuilt)->plan, error);
    if (!checker)
        return STATUS_ERROR;
    interrupt_catch();
    g_autoptr(GHashTable) known = verdict_cache_new();
    g_auto(Evaluator) evaluator =
        evaluator_new(reconstruction_first(rebuilt)->plan, checker, known);
    if (!evaluator_check_final(&evaluator, NULL, error))
        return STATUS_ERROR;
    if (!flags->model)
        return check_again(&evaluator, rebuilt, !flags->check && !flags->check_wal, error);
    if (rebuilt->parent || rebuilt->outcome->dropped_syncs)
        return status_of(fail(error, "--model: the kernel replays only a trace as it was recorded, "
                                     "not one from --depth or ablate"));
    Status worst = STATUS_OK;
    for (guint i = 0; i < flags->study.sources->len && worst != STATUS_ERROR; i++) {
        const Source *source = &g_array_index(flags->study.sources, Source, i);
        if (!source->observes)
            return status_of(fail(error, "--model: repro asks only the kernel-* models; `show` "
                                         "lists the others that allow the state"));
        g_hash_table_remove_all(known);
        const Status status = ask_kernel(&evaluator, rebuilt,
                                         &(VolumeOptions){.type = source->filesystem,
                                                          .mkfs_options = flags->mkfs_options,
                                                          .mount_options = flags->mount_options},
                                         error);
        worst = MAX(worst, status);
    }
    return worst;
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
