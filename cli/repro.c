#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/campaign_options.h"
#include "cli/summary.h"
#include "crashgen/judge.h"
#include "trace/export.h"
#include "util/interrupt.h"
#include "util/text.h"

static bool write_acks(const Tree *tree, Fd directory)
{
    const Inode *acks = tree_inode(tree, INO_ACKS);
    g_autofree char *text = inode_text(acks);
    g_auto(Fd) fd =
        acks->size ? openat(directory, ACKS_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)
                   : -1;
    return !acks->size || file_write_at(fd, text, acks->size, 0);
}

/* Somebody else's file must not be able to plant a program that runs as its owner. */
static void drop_privilege_bits(Tree *tree)
{
    for (Ino ino = INO_ROOT; ino <= tree->last_ino; ino++) {
        const uint32_t mode = tree_inode(tree, ino)->mode;
        if (S_ISREG(mode) && mode & (S_ISUID | S_ISGID))
            tree_edit(tree, ino)->mode &= ~(uint32_t)(S_ISUID | S_ISGID);
    }
}

static bool write_out(const Replica *replica, const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0755) != 0)
        return fail_errno(error, "--into: cannot make the directory %s", path);
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = directory < 0 ? NULL : file_list(directory);
    if (names && names->len)
        return fail(error, "--into: %s is not empty", path);
    if (!names || !write_acks(&replica->state->tree, directory))
        return fail_errno(error, "--into: cannot write in %s", path);
    drop_privilege_bits(&replica->state->tree);
    if (!tree_export(NULL, &replica->state->tree, directory, path, error))
        return false;
    note("the state of outcome %" PRId64 " is in %s", replica->outcome->id, path);
    return true;
}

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

static Status check_again(Replica *replica, const CheckerSpec *spec, bool is_stored_checker,
                          GError **error)
{
    const StoredOutcome *outcome = replica->outcome;
    CheckerFactory *make = checker_factory(spec->type, error);
    g_autoptr(Checker) checker = make ? make(spec, replica->plan, error) : NULL;
    if (!checker)
        return STATUS_ERROR;
    interrupt_catch();
    g_autoptr(GHashTable) known = knowledge_table_new();
    g_auto(Judge) judge = judge_new(replica->plan, checker, known);
    g_autoptr(State) state = judge_build(&judge, outcome->cut, g_array_ref(replica->state->losses));
    char digest[HASH_TEXT_SIZE];
    if (is_stored_checker && strcmp(hash_format(state->digest, digest), outcome->digest) != 0)
        return status_of(
            fail(error, "damaged: the state that was built is not the one that was stored"));
    g_auto(Verdict) verdict = {0};
    if (!judge_final_state(&judge, NULL, error) ||
        !checker->judge(checker, state, &verdict, error) || !checker_vouch(checker, error))
        return STATUS_ERROR;
    g_autofree char *output = text_escape(verdict.output ?: "", -1, ESCAPE_KEEP_LINES);
    if (*g_strchomp(output))
        puts(output);
    if (verdict.kind)
        printf("outcome %" PRId64 " fails%s: %s\n", outcome->id, outcome->kind ? " again" : "",
               verdict.kind);
    else
        printf("outcome %" PRId64 " passes%s\n", outcome->id, outcome->kind ? " now" : "");
    return verdict.kind ? STATUS_FAILED_STATE : STATUS_OK;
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
        FLAG_OPTION("trust", &trust, "Run the stored checker of somebody else's file"));
    cli_add_db(invocation);
    g_autoptr(Replica) replica =
        cli_parse(invocation, error)
            ? load_typed_outcome(invocation->db, invocation->arguments[0], error)
            : NULL;
    if (!replica)
        return STATUS_ERROR;
    if (into)
        return status_of(write_out(replica, into, error));
    const StoredOutcome *outcome = replica->outcome;
    const bool is_stored_checker = !flags.check && !flags.check_wal;
    if (!campaign_flags_resolve(&flags, is_stored_checker ? outcome->checker : NULL, "posix",
                                error))
        return STATUS_ERROR;
    CheckerSpec spec = flags.options.checker;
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
    return check_again(replica, &spec, is_stored_checker, error);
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
        "  powercut repro 17 --into crashed\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
