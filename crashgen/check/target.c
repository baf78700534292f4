/* The checker of a target file. It compares the dump after a crash with those that the recorded run
 * gave after each step. Its argument is the Subject. */
#include "crashgen/check/examiner.h"
#include "crashgen/check/registry.h"
#include "crashgen/subject/dump.h"

enum { LOG_LINES_OF_FAILED_START = 40, LOG_LINES = 4, LONGEST_STEP = 80 };

typedef struct {
    Checker checker;
    Subject *subject;
    Checker *examiner;
    Seq last;
} TargetChecker;

static guint finished_steps(const Subject *subject, const Tree *tree)
{
    g_autofree char *acks = inode_text(tree_inode(tree, INO_ACKS));
    const char *last = g_strrstr(acks, STEP_ACK_PREFIX);
    const guint64 step = last ? g_ascii_strtoull(last + strlen(STEP_ACK_PREFIX), NULL, 10) : 0;
    return (guint)MIN(step, subject->steps->len);
}

static bool is_as_after(const Subject *subject, guint step, const Account *account)
{
    if (step == 0 && subject->first_failure) {
        g_autofree char *failure = account_failure(account);
        return strcmp(failure, subject->first_failure) == 0;
    }
    return step < subject->dumps->len && !account_has_trouble(account) &&
           strcmp(subject->dumps->pdata[step], account->dump) == 0;
}

/* The latest one up to `step` after which the dump was like this; -1 if there is none. */
static int latest_match(const Subject *subject, guint step, const Account *account)
{
    int match = (int)step;
    while (match >= 0 && !is_as_after(subject, (guint)match, account))
        match--;
    return match;
}

static bool keeps_promise(const Subject *subject, guint finished, const Account *account)
{
    if (subject->promise == PROMISE_OPENS)
        return !account_has_trouble(account) || (!finished && is_as_after(subject, 0, account));
    const int match = latest_match(subject, finished + 1, account);
    return match >= (subject->promise == PROMISE_PREFIX ? 0 : (int)finished);
}

static void append_moment(GString *text, const Subject *subject, guint step)
{
    if (!step) {
        g_string_append(text, "at the start");
        return;
    }
    const char *command = subject->steps->pdata[step - 1];
    g_autofree char *line = g_strndup(command, strcspn(command, "\n"));
    const glong length = g_utf8_strlen(line, -1);
    g_autofree char *shown = g_utf8_substring(line, 0, MIN(length, LONGEST_STEP));
    g_string_append_printf(text, "after step %u (%s%s)", step, shown,
                           length > LONGEST_STEP ? " ..." : "");
}

/* Its first error, with the next line if that is one too: Java puts the reason there. What follows
 * is a server's threads going down, in any order. With no such line, the last. */
static char *first_complaint(const char *log)
{
    g_autoptr(GRegex) errors =
        g_regex_new("^((?!.*(\\b(debug|info|note|notice|warn|warning)\\b|\"s\":\"[DIW]))"
                    ".*(error|fatal|panic|exception|assert|unable).*\n){1,2}",
                    G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(errors, log, 0, &match) ? g_match_info_fetch(match, 0)
                                                 : log_tail(log, strlen(log), 1, MAX_TAIL);
}

/* What a symptom is read from. How far a server that hangs has got is left to chance, and so are a
 * client's words about one that has gone. */
static char *clue_of(const Account *account)
{
    if (account->role == ROLE_SERVE && *account->log)
        return first_complaint(account->log);
    const bool has_reason =
        account->role != ROLE_SERVE && account->wait_status && *account->messages;
    return g_strdup(has_reason ? account->messages : account->trouble);
}

static Verdict failure_to_start(const Account *account)
{
    GString *text = g_string_new("the program would not start, or not read its data: ");
    account_explain(account, account->role == ROLE_DUMP ? LOG_LINES : LOG_LINES_OF_FAILED_START,
                    text);
    return (Verdict){.kind = "no-recovery",
                     .harm = HARM_UNUSABLE,
                     .output = g_string_free(text, false),
                     .clue = clue_of(account)};
}

static Verdict wrong_data(const Subject *subject, guint finished, const Account *account)
{
    const int match = latest_match(subject, finished, account);
    GString *text = g_string_new(match < 0 ? "the program shows data that never was"
                                           : "the program went back before a finished step: its "
                                             "data is as ");
    if (match >= 0)
        append_moment(text, subject, (guint)match);
    g_string_append(text, "\nagainst the dump ");
    append_moment(text, subject, finished);
    g_string_append(text, ":\n");
    dump_append_diff(text, subject->dumps->pdata[finished], account->dump);
    account_explain(account, LOG_LINES, text);
    return (Verdict){.kind = match < 0 ? "corrupt" : "lost-commit",
                     .harm = match < 0 ? HARM_DAMAGED : HARM_LOST,
                     .output = g_string_free(text, false)};
}

static Verdict failed_check(const Account *account)
{
    GString *text = g_string_new(NULL);
    account_explain(account, LOG_LINES, text);
    return (Verdict){.kind = account->wait_status ? "checker" : "timeout",
                     .output = g_string_free(text, false),
                     .clue = account->wait_status ? g_strdup(account->messages) : NULL,
                     .wait_status = account->wait_status};
}

static Verdict judge(const TargetChecker *self, const State *state, const Account *account)
{
    const Subject *subject = self->subject;
    const guint finished = finished_steps(subject, &state->tree);
    const bool has_trouble = account_has_trouble(account);
    if (subject->commands[ROLE_CHECK] ? !has_trouble : keeps_promise(subject, finished, account)) {
        /* The final state's words teach what is no sign of a failure. */
        const bool is_final = state->cut == self->last && !state->losses->len;
        return (Verdict){.output =
                             g_strconcat(account->messages, is_final ? account->log : "", NULL)};
    }
    if (has_trouble && account->role == ROLE_CHECK)
        return failed_check(account);
    Verdict verdict =
        has_trouble ? failure_to_start(account) : wrong_data(subject, finished, account);
    if (!tree_inode(&state->tree, INO_ACKS)->size && !subject->commands[ROLE_SETUP])
        verdict.harm = HARM_EARLY;
    return verdict;
}

static bool check(Checker *checker, const State *state, Freshness freshness, Verdict *verdict,
                  GError **error)
{
    const TargetChecker *self = (TargetChecker *)checker;
    g_auto(Account) account = {0};
    Course course;
    if (!examine(self->examiner, &state->tree, freshness, &account, &course, error))
        return false;
    *verdict = judge(self, state, &account);
    verdict->course = course;
    if (course.is_hurried) {
        g_autofree char *output = verdict->output;
        verdict->output =
            g_strconcat(output, "(it got no more time, since an earlier run had hung)\n", NULL);
    }
    return true;
}

static bool validate(const Checker *checker, GError **error)
{
    return checker_validate(((const TargetChecker *)checker)->examiner, error);
}

static Hash family(Checker *checker, const State *state)
{
    return checker_family(((TargetChecker *)checker)->examiner, state);
}

static bool has_read_times(const Checker *checker)
{
    return checker_has_read_times(((const TargetChecker *)checker)->examiner);
}

static Trace *record(Checker *checker, const State *state, GError **error)
{
    Checker *examiner = ((TargetChecker *)checker)->examiner;
    return examiner->record(examiner, state, error);
}

static void target_checker_free(Checker *checker)
{
    TargetChecker *self = (TargetChecker *)checker;
    checker_free(self->examiner);
    subject_free(self->subject);
    g_free(self);
}

Checker *target_checker_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    g_autoptr(Subject) subject = subject_read(spec->argument, error);
    if (!subject)
        return NULL;
    if (subject_compares_dumps(subject) && subject->dumps->len != subject->steps->len + 1) {
        error_set(error, 0, "damaged: the stored target lacks the dump of a step");
        return NULL;
    }
    Checker *examiner = examiner_new(subject, spec, plan->trace, error);
    if (!examiner)
        return NULL;
    TargetChecker *self = g_new(TargetChecker, 1);
    *self = (TargetChecker){.checker = {.check = check,
                                        .validate = validate,
                                        .record = record,
                                        .family = family,
                                        .has_read_times = has_read_times,
                                        .free = target_checker_free,
                                        .reads_times = examiner->reads_times},
                            .subject = g_steal_pointer(&subject),
                            .examiner = examiner,
                            .last = plan->trace->last};
    return &self->checker;
}
