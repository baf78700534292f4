#include "crashgen/check/examiner.h"

#include "crashgen/check/registry.h"
#include "crashgen/subject/session.h"
#include "util/helper.h"

/* The session keeps the time itself, so that it can still tell the server's log. */
enum { TIME_TO_END = 60 * G_TIME_SPAN_SECOND };

static int recover(char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Subject) subject = subject_read(arguments[0], &error);
    g_autoptr(Session) session = subject ? session_new(subject, &error) : NULL;
    if (!session) {
        note("%s", error->message);
        return 1;
    }
    session_allow(session, subject->timeout);
    session_recover(session);
    session_end(session);
    g_autoptr(GString) account = g_string_new(NULL);
    session_tell(session, account);
    return write(STDOUT_FILENO, account->str, account->len) != (ssize_t)account->len;
}
HELPER(recovery_helper, "recovery", recover);

Checker *examiner_new(const Subject *subject, const CheckerSpec *spec, const Trace *trace,
                      GError **error)
{
    /* An argument cannot be long, so it gets no more than it needs. */
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    Subject brief = *subject;
    brief.commands[ROLE_SETUP] = brief.first_failure = NULL;
    brief.steps = brief.dumps = none;
    brief.timeout = spec->timeout;
    g_autofree char *argument = subject_write(&brief);
    CheckerSpec own = *spec;
    own.helper = recovery_helper.name;
    own.argument = argument;
    own.timeout += TIME_TO_END;
    own.ignores_times = subject->commands[ROLE_SERVE] || subject->filesystem;
    own.hurries = false; /* its commands keep their own time */
    return command_checker_new(&own, &(Plan){.trace = trace}, error);
}

bool examine(Checker *examiner, const Tree *tree, Freshness freshness, Account *account,
             bool *is_reused, GError **error)
{
    g_auto(Verdict) run = {0};
    if (!examiner->check(examiner, &(State){.tree = *tree}, freshness, &run, error))
        return false;
    if (is_reused)
        *is_reused = run.is_reused;
    return (!run.kind && account_read(run.output, account)) ||
           fail(error, "the target's commands could not be run on a state: %s",
                g_strchomp(run.output));
}
