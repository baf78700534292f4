/* The checker for a whole data directory: the --check-wal rules, and the build's own recovery
 * compared with the acks. Its argument is the bindir. Where both fail, the recovery names it. */
#include "crashgen/check/registry.h"

#include "crashgen/postgres/build.h"
#include "crashgen/postgres/commands.h"
#include "crashgen/postgres/consistency.h"
#include "crashgen/postgres/sweep.h"
#include "crashgen/sampling/sampling.h"
#include "util/scratch.h"
#include "util/text.h"

typedef struct {
    Checker checker;
    const Trace *trace;
    CheckerSpec spec;
    Checker *rules;
    Checker *starts[START_KINDS]; /* only the first is never NULL */
    Scratch *scratch;
    ServerUser user;
    PostgresPromises *promises;
    GArray *relations; /* for describe_page_ahead */
    GMutex mutex;
    GHashTable *borne_out; /* by a normal start: hashes of kinds of failure */
} PostgresChecker;

/* Returns the log: all but the facts. */
static GString *read_output(const char *output, Observation *found)
{
    static const char info[] = "INFO:  ";
    GString *log = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, info))
            observation_hear(found, *line + strlen(info));
        else if (**line && !strstr(*line, "cannot be changed without")) /* our own settings */
            g_string_append_printf(log, "%s\n", *line);
    found->has_crashed = g_regex_match_simple(
        "^LOG:  (database system (shutdown )?was interrupted|starting archive recovery)", log->str,
        G_REGEX_MULTILINE, 0);
    return log;
}

static char *first_complaint(const char *log)
{
    g_autoptr(GRegex) complaint = g_regex_new("(ERROR|FATAL|PANIC):  .*", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(complaint, log, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

static Harm harm_of(const char *kind)
{
    if (strcmp(kind, "lost-commit") == 0)
        return HARM_LOST;
    return strcmp(kind, "no-recovery") == 0 || strcmp(kind, "timeout") == 0 ? HARM_UNUSABLE
                                                                            : HARM_DAMAGED;
}

static Verdict judge(const PostgresChecker *self, const State *state, const Verdict *run)
{
    g_auto(Observation) found = observation_new();
    g_autoptr(GString) log = read_output(run->output, &found);
    if (!self->promises->is_format_1 && !tree_lookup(&state->tree, INO_ROOT, "standby.signal"))
        observation_hear(&found, "fact promoted=1");
    Verdict verdict = {.clue = first_complaint(log->str), .course = run->course};
    g_autofree char *page_ahead = describe_page_ahead(self->relations, &state->tree, log->str);
    if (g_strcmp0(run->kind, "timeout") == 0) {
        verdict.kind = run->kind;
    } else if (!found.has_started) {
        verdict.kind = "no-recovery";
    } else if (run->kind || verdict.clue) {
        verdict.kind = "corrupt";
    } else if (page_ahead) {
        verdict.kind = "corrupt";
        verdict.clue = g_strdup("a page is ahead of the minimum recovery point");
        g_string_append_printf(log, "%s\n", page_ahead);
    } else {
        const Breach breach = postgres_promises_compare(self->promises, &state->tree, &found);
        verdict.kind = breach.kind;
        verdict.clue = g_strdup(breach.subject);
        g_string_append_printf(log, "%s\n", breach.sentence ?: "");
        g_free(breach.sentence);
    }
    verdict.harm = verdict.kind ? harm_of(verdict.kind) : HARM_UNKNOWN;
    verdict.output = g_strdup(verdict.kind ? log->str : "");
    return verdict;
}

/* As an administrator would before starting the server. A standby has lost its primary, so it is to
 * end its recovery. */
static void make_startable(const PostgresChecker *self, Tree *tree)
{
    const Ino signal = tree_lookup(tree, INO_ROOT, "standby.signal");
    tree_set_entry(tree, INO_ROOT, "postmaster.pid", INO_NONE);
    if (signal) {
        tree_set_entry(tree, INO_ROOT, "standby.signal", INO_NONE);
        tree_set_entry(tree, INO_ROOT, "recovery.signal", signal);
    }
    if (tree_inode(tree, INO_ROOT)->uid == self->user.uid &&
        tree_inode(tree, INO_ROOT)->gid == self->user.gid)
        return;
    for (Ino ino = INO_ROOT; ino <= tree->last_ino; ino++) {
        Inode *inode = tree_edit(tree, ino);
        inode->uid = self->user.uid;
        inode->gid = self->user.gid;
    }
}

static bool recover(const PostgresChecker *self, StartKind start, const State *state,
                    Freshness freshness, Verdict *verdict, GError **error)
{
    g_auto(Tree) tree = tree_fork(&state->tree);
    make_startable(self, &tree);
    g_auto(Verdict) run = {0};
    Checker *server = self->starts[start];
    if (!server->check(server, &(State){.tree = tree}, freshness, &run, error))
        return false;
    *verdict = judge(self, state, &run);
    return true;
}

static void add_remark(Verdict *verdict, const char *remark)
{
    g_autofree char *output = verdict->output;
    verdict->output = g_strdup_printf("%s(%s)\n", output, remark);
}

/* A failure that only single-user mode has is none. A normal start is slow, so it is tried until it
 * has once borne out such a failure, and after that only for the findings themselves. */
static bool confirm_normally(PostgresChecker *self, const State *state, Freshness freshness,
                             Verdict *verdict, GError **error)
{
    g_autofree char *clue = text_fold_numbers(verdict->clue ?: "");
    const Hash failure = HASH_OF(hash_text(verdict->kind), hash_text(clue));
    g_mutex_lock(&self->mutex);
    const bool is_borne_out = g_hash_table_contains(self->borne_out, &failure);
    g_mutex_unlock(&self->mutex);
    if (is_borne_out && freshness == CHECK_MAY_REUSE) {
        add_remark(verdict, "a normal start of the server has borne out this symptom");
        return true;
    }
    g_auto(Verdict) normal = {0};
    if (!recover(self, START_NORMAL, state, CHECK_AFRESH, &normal, error))
        return false;
    if (!normal.kind && !is_borne_out) {
        verdict_clear(verdict);
        *verdict = verdict_copy(&normal);
        return true;
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&self->mutex);
    g_hash_table_add(self->borne_out, hash_key(failure));
    g_autofree char *remark =
        normal.kind ? g_strconcat("a normal start of the server fails too: ", normal.kind, NULL)
                    : g_strdup("a normal start fails so on another state, but not on this");
    add_remark(verdict, remark);
    return true;
}

/* The rules go by the workload's operations, so they cannot judge a cut in a recovery. */
static bool is_first_cut(const PostgresChecker *self, const State *state)
{
    return state->trace == self->trace;
}

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    PostgresChecker *self = (PostgresChecker *)checker;
    g_auto(Verdict) by_rules = {0};
    g_auto(Verdict) by_server = {0};
    if (!postgres_promises_apply(self->promises, &state->tree)) {
        *verdict = (Verdict){.output = g_strdup(""), .course.is_reused = true};
        return true;
    }
    if ((is_first_cut(self, state) &&
         !self->rules->check(self->rules, state, freshness, &by_rules, error)) ||
        !recover(self, START_SINGLE, state, freshness, &by_server, error))
        return false;
    if (by_server.kind && self->starts[START_NORMAL] &&
        !confirm_normally(self, state, freshness, &by_server, error))
        return false;
    *verdict = (Verdict){.kind = by_server.kind ?: by_rules.kind,
                         .output = g_strconcat(by_rules.output ?: "", by_server.output, NULL),
                         .clue = g_strdup(by_server.clue),
                         .harm = by_server.kind ? by_server.harm : by_rules.harm,
                         .course = by_server.course};
    return true;
}

static Hash family(Checker *checker, const State *state)
{
    const PostgresChecker *self = (PostgresChecker *)checker;
    g_auto(Tree) tree = tree_fork(&state->tree);
    make_startable(self, &tree);
    return checker_family(self->starts[START_SINGLE], &(State){.tree = tree});
}

/* It can never tell that none fails, but it knows where to begin. */
static bool choose_first_states(Checker *checker, Search *search)
{
    const PostgresChecker *self = (const PostgresChecker *)checker;
    if (self->spec.aim) {
        self->spec.aim(search, self->spec.aim_context);
    } else if (search->plan->trace == self->trace) {
        search_likeliest_races(search);
        if (!search->is_stopped)
            sweep_syncs(search);
    }
    return false;
}

static Trace *record(Checker *checker, const State *state, GError **error)
{
    Checker *server = ((PostgresChecker *)checker)->starts[START_RECORDED];
    return server->record(server, state, error);
}

static Hash promises_at(const Checker *checker, Seq cut)
{
    const PostgresChecker *self = (const PostgresChecker *)checker;
    return checker_promises(self->rules, MIN(cut, self->trace->last));
}

static void postgres_checker_free(Checker *checker)
{
    PostgresChecker *self = (PostgresChecker *)checker;
    g_clear_pointer(&self->rules, checker_free);
    for (StartKind start = 0; start < START_KINDS; start++)
        g_clear_pointer(&self->starts[start], checker_free);
    g_clear_pointer(&self->scratch, scratch_free);
    g_clear_pointer(&self->promises, postgres_promises_free);
    g_array_unref(self->relations);
    g_hash_table_unref(self->borne_out);
    g_mutex_clear(&self->mutex);
    g_free(self);
}

static bool make_starts(PostgresChecker *self, const CheckerSpec *spec, const Plan *plan,
                        GError **error)
{
    g_autofree char *bindir = postgres_find_bindir(spec->argument, error);
    g_autofree char *directory = bindir ? scratch_subdirectory(self->scratch, "data", error) : NULL;
    if (!directory)
        return false;
    g_autofree char *psql = g_build_filename(bindir, "psql", NULL);
    for (StartKind start = 0; start < START_KINDS; start++) {
        if ((start == START_RECORDED && !spec->is_recorded) ||
            (start == START_NORMAL && access(psql, X_OK) != 0))
            continue;
        g_autofree char *command = postgres_recovery_command(bindir, self->promises, start);
        self->starts[start] =
            command_checker_new(&(CheckerSpec){.type = "command",
                                               .argument = command,
                                               .directory = directory,
                                               .timeout = spec->timeout,
                                               .hurries = spec->hurries,
                                               .never_reuses = spec->never_reuses,
                                               .shares_network = start != START_NORMAL,
                                               .is_recorded = start == START_RECORDED,
                                               .ignores_times = true},
                                plan, error);
        if (!self->starts[start])
            return false;
    }
    return true;
}

static bool make_parts(PostgresChecker *self, const CheckerSpec *spec, const Plan *plan,
                       GError **error)
{
    if (!self->promises)
        return fail(error, "this is not a trace of `powercut postgres`");
    self->rules = wal_rules_new(spec, plan, error);
    self->scratch = self->rules ? scratch_new(NULL, error) : NULL;
    return self->scratch && make_starts(self, spec, plan, error);
}

Checker *postgres_checker_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    PostgresChecker *self = g_new(PostgresChecker, 1);
    *self = (PostgresChecker){.checker = {.check = check,
                                          .promises = promises_at,
                                          .decide = choose_first_states,
                                          .record = record,
                                          .family = family,
                                          .free = postgres_checker_free},
                              .trace = plan->trace,
                              .spec = *spec,
                              .user = server_user(),
                              .relations = written_relations(plan->trace),
                              .borne_out = hash_table_new(NULL),
                              .promises = postgres_promises_new(plan->trace)};
    g_mutex_init(&self->mutex);
    if (make_parts(self, spec, plan, error))
        return &self->checker;
    postgres_checker_free(&self->checker);
    return NULL;
}
