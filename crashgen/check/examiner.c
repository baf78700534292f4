#include "crashgen/check/examiner.h"

#include "crashgen/check/registry.h"
#include "crashgen/sandbox/sandbox.h"
#include "crashgen/subject/session.h"
#include "util/helper.h"

static int recover(char **arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Subject) subject = subject_read(arguments[0], &error);
    g_autoptr(Session) session = subject ? session_new(subject, &error) : NULL;
    if (!session) {
        note("%s", error->message);
        return 1;
    }
    session_allow(session, g_ascii_strtoll(arguments[1], NULL, 10));
    const bool has_hung = !session_recover(session) && session_is_out_of_time(session);
    session_end(session);
    g_autoptr(GString) account = g_string_new(NULL);
    session_tell(session, account);
    if (write(STDOUT_FILENO, account->str, account->len) != (ssize_t)account->len)
        return 1;
    return has_hung ? HELPER_TIMED_OUT : 0;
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
    g_autofree char *argument = subject_write(&brief);
    CheckerSpec own = *spec;
    own.helper = recovery_helper.name;
    own.argument = argument;
    own.ignores_times = subject->commands[ROLE_SERVE] || subject->filesystem;
    return command_checker_new(&own, &(Plan){.trace = trace}, error);
}

bool examine(Checker *examiner, const Tree *tree, Freshness freshness, Account *account,
             Course *course, GError **error)
{
    g_auto(Verdict) run = {0};
    if (!examiner->check(examiner, &(State){.tree = *tree}, freshness, &run, error))
        return false;
    if (course)
        *course = run.course;
    return ((!run.kind || run.course.has_hung) && account_read(run.output, account)) ||
           fail(error, "the target's commands could not be run on a state: %s",
                g_strchomp(run.output));
}
