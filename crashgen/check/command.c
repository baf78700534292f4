/* The checker that is a shell command: it finds the state at the directory's own path, and passes
 * it by exiting with 0. */
#include "crashgen/check/registry.h"

#include <stdatomic.h>

#include "crashgen/check/reuse.h"
#include "crashgen/reads/log.h"
#include "crashgen/sandbox/sandbox.h"
#include "util/process.h"
#include "util/text.h"

/* Once a run has hung, another is taken to hang when it has run so much longer than any that ended.
 */
enum { HURRIED_FACTOR = 10, LEAST_HURRIED = 250 * G_TIME_SPAN_MILLISECOND };

typedef struct {
    Checker checker;
    char *command, *directory;
    const char *helper;
    const Trace *trace;
    GTimeSpan timeout;
    GAsyncQueue *idle; /* of Sandbox; there come to be as many as threads */
    Reuse *reuse;      /* these two are NULL if it never reuses */
    ReadWatch *watch;
    bool is_recorded;
    bool shares_network;
    bool hurries;
    atomic_bool has_looked, has_read_acks, has_hung;
    _Atomic GTimeSpan longest; /* of the runs that ended by themselves */
} CommandChecker;

static GTimeSpan time_allowed(const CommandChecker *self, Freshness freshness)
{
    const GTimeSpan hurried = HURRIED_FACTOR * self->longest;
    return self->hurries && self->has_hung && freshness == CHECK_MAY_REUSE
               ? MIN(self->timeout, MAX(hurried, LEAST_HURRIED))
               : self->timeout;
}

static void note_duration(CommandChecker *self, const SandboxRun *run)
{
    if (run->has_timed_out) {
        self->has_hung = true;
        return;
    }
    for (GTimeSpan seen = self->longest;
         seen < run->duration &&
         !atomic_compare_exchange_weak(&self->longest, &seen, run->duration);) {
    }
}

static Verdict verdict_of(const CommandChecker *self, SandboxRun *run, GTimeSpan allowed)
{
    g_autoptr(GString) raw = run->output;
    char *printed = text_escape(raw->str, (gssize)raw->len, ESCAPE_NOT_UTF8);
    if (!run->has_timed_out && !run->wait_status)
        return (Verdict){.output = printed};
    GString *output = g_string_new(printed);
    const char *gap = output->len && output->str[output->len - 1] != '\n' ? "\n" : "";
    if (run->has_timed_out) {
        g_free(printed); /* how far it got is chance, and no part of the symptom */
        g_string_append_printf(output, "%s(the checker was stopped after %g s%s)\n", gap,
                               (double)allowed / G_TIME_SPAN_SECOND,
                               allowed < self->timeout ? ", since an earlier run had hung" : "");
        return (Verdict){.kind = "timeout",
                         .output = g_string_free(output, false),
                         .course = {.has_hung = true, .is_hurried = allowed < self->timeout}};
    }
    if (!output->len || !WIFEXITED(run->wait_status)) {
        g_autofree char *end = process_describe_end(run->wait_status);
        g_string_append_printf(output, "%s(the checker %s)\n", gap, end);
    }
    return (Verdict){.kind = "checker",
                     .output = g_string_free(output, false),
                     .clue = printed,
                     .wait_status = run->wait_status};
}

typedef struct {
    CommandChecker *checker;
    ReadLog *log; /* may be NULL */
} Observer;

static void observe(void *context, const Read *read)
{
    const Observer *observer = context;
    if (read->ino == INO_ACKS)
        observer->checker->has_read_acks = true;
    if (observer->log)
        read_log_add(observer->log, read);
}

static bool withholds(void *observer, const Read *read)
{
    return read_log_withholds(((const Observer *)observer)->log, read);
}

static bool run_in(CommandChecker *self, Sandbox *sandbox, const Tree *tree, GTimeSpan allowed,
                   ReadLog **reads, SandboxRun *run, GError **error)
{
    Observer observer = {.checker = self};
    if (reads) {
        g_clear_pointer(reads, read_log_free);
        observer.log = *reads =
            read_log_new(self->watch, tree, sandbox_checks_permissions(sandbox));
    }
    const Onlooker onlooker = {
        .observe = observe, .withholds = reads ? withholds : NULL, .context = &observer};
    return sandbox_run(sandbox, tree, allowed, onlooker, run, error);
}

/* The sandbox that it ran in, which the caller gives back to `idle`; NULL on an error. `reads` may
 * be NULL. */
static Sandbox *run_on(CommandChecker *self, const Tree *tree, GTimeSpan allowed, ReadLog **reads,
                       SandboxRun *run, GError **error)
{
    const SandboxOptions options = {.directory = self->directory,
                                    .command = self->command,
                                    .helper = self->helper,
                                    .trace = self->trace,
                                    .is_recorded = self->is_recorded,
                                    .shares_network = self->shares_network};
    Sandbox *sandbox = g_async_queue_try_pop(self->idle) ?: sandbox_new(&options, error);
    bool ok = sandbox && run_in(self, sandbox, tree, allowed, reads, run, error);
    if (ok && run->is_trial) {
        g_string_free(run->output, true);
        ok = run_in(self, sandbox, tree, allowed, reads, run, error);
    }
    if (!ok)
        g_clear_pointer(&sandbox, sandbox_free);
    return sandbox;
}

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    CommandChecker *self = (CommandChecker *)checker;
    Reuse *reuse = freshness == CHECK_MAY_REUSE ? self->reuse : NULL;
    if (reuse && reuse_find(reuse, &state->tree, verdict))
        return true;
    g_autoptr(ReadLog) log = NULL;
    SandboxRun run;
    const GTimeSpan allowed = time_allowed(self, freshness);
    Sandbox *sandbox = run_on(self, &state->tree, allowed, reuse ? &log : NULL, &run, error);
    if (!sandbox)
        return false;
    note_duration(self, &run);
    g_async_queue_push(self->idle, sandbox);
    if (run.has_looked)
        self->has_looked = true;
    *verdict = verdict_of(self, &run, allowed);
    const GArray *reads = log ? read_log_finish(log) : NULL;
    /* A command that was stopped might have gone on to read more. A helper has given up. */
    if (reads && (!run.has_timed_out || (self->helper && !verdict->course.is_hurried)))
        reuse_add(reuse, &state->tree, reads, verdict);
    return true;
}

static Hash family(Checker *checker, const State *state)
{
    Reuse *reuse = ((CommandChecker *)checker)->reuse;
    return reuse ? reuse_family(reuse, &state->tree) : 0;
}

static bool has_read_times(const Checker *checker)
{
    const CommandChecker *self = (const CommandChecker *)checker;
    return !self->watch || read_watch_has_seen_times(self->watch);
}

static Trace *record(Checker *checker, const State *state, GError **error)
{
    CommandChecker *self = (CommandChecker *)checker;
    SandboxRun run;
    Sandbox *sandbox = run_on(self, &state->tree, self->timeout, NULL, &run, error);
    if (!sandbox)
        return NULL;
    char digest[HASH_TEXT_SIZE];
    Trace *trace = sandbox_trace(sandbox, &state->tree, hash_format(state->digest, digest), error);
    g_string_free(run.output, true);
    g_async_queue_push(self->idle, sandbox);
    return trace;
}

static bool validate(const Checker *checker, GError **error)
{
    const CommandChecker *self = (const CommandChecker *)checker;
    if (self->has_looked && self->has_read_acks && !self->trace->acks_size)
        note("the checker reads $POWERCUT_ACKS, but the workload acknowledged nothing, so no "
             "promise was tested");
    return self->has_looked ||
           fail(error,
                "the checker never looked at the crash state, so its verdicts prove nothing; "
                "it finds the state in %s, which is also $POWERCUT_DIR",
                self->directory);
}

static void command_checker_free(Checker *checker)
{
    CommandChecker *self = (CommandChecker *)checker;
    g_async_queue_unref(self->idle);
    g_clear_pointer(&self->reuse, reuse_free);
    g_clear_pointer(&self->watch, read_watch_free);
    g_free(self->command);
    g_free(self->directory);
    g_free(self);
}

Checker *command_checker_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    CommandChecker *self = g_new(CommandChecker, 1);
    *self = (CommandChecker){
        .checker = {.check = check,
                    .validate = validate,
                    .record = record,
                    .family = family,
                    .has_read_times = has_read_times,
                    .free = command_checker_free,
                    .reads_times = !spec->ignores_times},
        .command = g_strdup(spec->argument ?: ""),
        .directory = fs_resolve_mount_point(spec->directory ?: plan->trace->directory),
        .helper = spec->helper,
        .trace = plan->trace,
        .timeout = spec->timeout,
        .hurries = spec->hurries,
        .is_recorded = spec->is_recorded,
        .shares_network = spec->shares_network,
        .idle = g_async_queue_new_full((GDestroyNotify)sandbox_free),
        .reuse =
            spec->never_reuses ? NULL : reuse_new(trace_start(plan->trace), spec->ignores_times),
        .watch = spec->never_reuses ? NULL : read_watch_new(plan->trace, spec->ignores_times),
    };
    return &self->checker;
}
