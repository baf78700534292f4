/* The checker for a whole data directory: the --check-wal rules, and the build's own recovery
 * compared with the acks. Its argument is the bindir. Where both fail, the recovery names it. */
#include "crashgen/check/registry.h"

#include <inttypes.h>

#include "crashgen/check/postgres_build.h"
#include "crashgen/check/registry.h"
#include "util/scratch.h"

/* A single-user server recovers and answers in one process. It is not shown the acks, so one run
 * serves for every state that gives it the same bytes. */
static const char recovery_command[] =
    "cd /; exec %s%s --single -D \"$POWERCUT_DIR\" -c fsync=off -c exit_on_error=on -c jit=off "
    "-c shared_buffers=4MB -c max_connections=4 -c archive_mode=off -c wal_recycle=off -c "
    "wal_init_zero=off "
    "-c log_line_prefix= -c log_checkpoints=off -c log_destination=stderr -c lc_messages=C "
    "-c maintenance_work_mem=1MB postgres <<'END'\n"
    "SELECT powercut.fingerprint() AS found\n"
    "SELECT powercut.check_indexes() AS indexes\n"
    "END";

typedef struct {
    Checker checker;
    Checker *rules, *recovery;
    Scratch *scratch;
    ServerUser user;
    GPtrArray *fingerprints; /* by commit, from the whole trace */
} PostgresChecker;

static GPtrArray *fingerprints_in(const Tree *tree)
{
    GPtrArray *fingerprints = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *acks = inode_text(tree_inode(tree, INO_ACKS));
    g_auto(GStrv) lines = g_strsplit(acks, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "commit "))
            g_ptr_array_add(fingerprints, g_strdup(strrchr(*line, ' ') + 1));
    return fingerprints;
}

/* Without the server's prompts. */
static void append_log(GString *text, const char *output)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_regex_match_simple("^(backend> )*([A-Z]+:  |\\(the |[\\w/.-]+: )", *line, 0, 0))
            g_string_append_printf(
                text, "%s\n",
                *line + (g_str_has_prefix(*line, "backend> ") ? strlen("backend> ") : 0));
}

/* The commit after the last acknowledged one may have been under way, so it may be there. */
static const char *compare_with_acks(const PostgresChecker *self, const State *state,
                                     const char *found, GString *text)
{
    g_autoptr(GPtrArray) acked = fingerprints_in(&state->tree);
    char **all = (char **)self->fingerprints->pdata;
    const guint promised = MAX(acked->len, 1) - 1;
    if (strcmp(found, all[promised]) == 0 ||
        (acked->len < self->fingerprints->len && strcmp(found, all[acked->len]) == 0))
        return NULL;
    guint match = promised;
    while (match > 0 && strcmp(found, all[match]) != 0)
        match--;
    if (strcmp(found, all[match]) == 0) {
        g_string_append_printf(
            text, "commit %u was acknowledged, but the database is as after commit %u\n", promised,
            match);
        return "lost-commit";
    }
    const uint64_t rows = g_ascii_strtoull(found, NULL, 10),
                   expected = g_ascii_strtoull(all[promised], NULL, 10);
    g_string_append_printf(text,
                           "the database (%" PRIu64 " rows) is not as after commit %u (%" PRIu64
                           " rows), the last "
                           "acknowledged, nor the next\n",
                           rows, promised, expected);
    return rows < expected ? "lost-commit" : "phantom-commit";
}

static const char *classify(const PostgresChecker *self, const State *state, const Verdict *run,
                            GString *text)
{
    static const char label[] = "found = \"";
    const char *answer = strstr(run->output, label);
    if (g_strcmp0(run->kind, "timeout") == 0)
        return run->kind;
    if (!strstr(run->output, "backend>"))
        return "no-recovery";
    g_autofree char *found =
        answer ? g_strndup(answer + strlen(label), strcspn(answer + strlen(label), "\"")) : NULL;
    const char *kind = found ? compare_with_acks(self, state, found, text) : NULL;
    return kind
               ?: (run->kind || !found || !strstr(run->output, "indexes = \"sound\"") ? "corrupt"
                                                                                      : NULL);
}

static Harm harm_of(const char *kind)
{
    if (strcmp(kind, "lost-commit") == 0)
        return HARM_LOST;
    return strcmp(kind, "no-recovery") == 0 || strcmp(kind, "timeout") == 0 ? HARM_UNUSABLE
                                                                            : HARM_DAMAGED;
}

/* Why the server gave up, where that is what the kind means. */
static char *first_complaint(const char *kind, const char *output)
{
    if (strcmp(kind, "no-recovery") != 0 && strcmp(kind, "corrupt") != 0)
        return NULL;
    g_autoptr(GRegex) complaint = g_regex_new("(ERROR|FATAL|PANIC):  .*", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(complaint, output, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

/* As an administrator would before starting the server. */
static void make_startable(const PostgresChecker *self, Tree *tree)
{
    tree_set_entry(tree, INO_ROOT, "postmaster.pid", INO_NONE);
    if (tree_inode(tree, INO_ROOT)->uid == self->user.uid &&
        tree_inode(tree, INO_ROOT)->gid == self->user.gid)
        return;
    for (Ino ino = INO_ROOT; ino <= tree->last_ino; ino++) {
        Inode *inode = tree_edit(tree, ino);
        inode->uid = self->user.uid;
        inode->gid = self->user.gid;
    }
}

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    const PostgresChecker *self = (PostgresChecker *)checker;
    g_auto(Tree) tree = tree_fork(&state->tree);
    make_startable(self, &tree);
    g_auto(Verdict) by_rules = {0};
    g_auto(Verdict) run = {0};
    if (!self->rules->check(self->rules, state, freshness, &by_rules, error) ||
        !self->recovery->check(self->recovery, &(State){.tree = tree}, freshness, &run, error))
        return false;
    g_autoptr(GString) conclusion = g_string_new(NULL);
    const char *by_recovery = classify(self, state, &run, conclusion);
    const char *kind = by_recovery ?: by_rules.kind;
    GString *output = g_string_new(by_rules.output);
    if (kind)
        append_log(output, run.output);
    g_string_append(output, conclusion->str);
    *verdict = (Verdict){.kind = kind,
                         .output = g_string_free(output, false),
                         .clue = by_recovery ? first_complaint(kind, run.output) : NULL,
                         .harm = by_recovery ? harm_of(kind) : by_rules.harm,
                         .is_reused = run.is_reused};
    return true;
}

static Hash promises_at(const Checker *checker, Seq cut)
{
    return checker_promises(((const PostgresChecker *)checker)->rules, cut);
}

static void postgres_checker_free(Checker *checker)
{
    PostgresChecker *self = (PostgresChecker *)checker;
    g_clear_pointer(&self->rules, checker_free);
    g_clear_pointer(&self->recovery, checker_free);
    g_clear_pointer(&self->scratch, scratch_free);
    g_ptr_array_unref(self->fingerprints);
    g_free(self);
}

static Checker *recovery_new(const PostgresChecker *self, const CheckerSpec *spec, const Plan *plan,
                             GError **error)
{
    g_autofree char *bindir = postgres_find_bindir(spec->argument, error);
    g_autofree char *directory = bindir ? scratch_subdirectory(self->scratch, "data", error) : NULL;
    if (!directory)
        return NULL;
    g_autofree char *server = g_build_filename(bindir, "postgres", NULL);
    g_autofree char *quoted = g_shell_quote(server);
    g_autofree char *as_user =
        geteuid() == 0 ? g_strdup_printf("setpriv --reuid %u --regid %u --clear-groups ",
                                         self->user.uid, self->user.gid)
                       : g_strdup("");
    g_autofree char *command = g_strdup_printf(recovery_command, as_user, quoted);
    return command_checker_new(&(CheckerSpec){.type = "command",
                                              .argument = command,
                                              .directory = directory,
                                              .timeout = spec->timeout,
                                              .never_reuses = spec->never_reuses,
                                              .shares_network = true, /* it opens no socket */
                                              .ignores_times = true},
                               plan, error);
}

static bool make_parts(PostgresChecker *self, const CheckerSpec *spec, const Plan *plan,
                       GError **error)
{
    if (!self->fingerprints->len)
        return fail(error, "this is not a trace of `powercut postgres`");
    self->rules = wal_rules_new(spec, plan, error);
    self->scratch = self->rules ? scratch_new(NULL, error) : NULL;
    self->recovery = self->scratch ? recovery_new(self, spec, plan, error) : NULL;
    return self->recovery != NULL;
}

Checker *postgres_checker_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    g_auto(Cursor) cursor = cursor_new(plan->trace);
    PostgresChecker *self = g_new(PostgresChecker, 1);
    *self = (PostgresChecker){
        .checker = {.check = check, .promises = promises_at, .free = postgres_checker_free},
        .user = server_user(),
        .fingerprints = fingerprints_in(cursor_seek(&cursor, plan->trace->last))};
    if (make_parts(self, spec, plan, error))
        return &self->checker;
    postgres_checker_free(&self->checker);
    return NULL;
}
