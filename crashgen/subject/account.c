#include "crashgen/subject/account.h"

#include <inttypes.h>

#include "crashgen/subject/dump.h"
#include "util/text.h"

/* The texts have been escaped, so they hold neither. */
#define END_OF_FIELD "\f"
#define END_OF_ACCOUNT "\v"

enum { ROLE, STEP, WAIT_STATUS, CPU, MEMORY, HAS_LISTENED, TROUBLE, DUMP, MESSAGES, LOG, FIELDS };

void account_clear(Account *account)
{
    g_clear_pointer(&account->trouble, g_free);
    g_clear_pointer(&account->dump, g_free);
    g_clear_pointer(&account->messages, g_free);
    g_clear_pointer(&account->log, g_free);
}

void account_write(const Account *account, GString *text)
{
    const int64_t numbers[] = {[ROLE] = account->role,
                               [STEP] = account->step,
                               [WAIT_STATUS] = account->wait_status,
                               [CPU] = account->cpu,
                               [MEMORY] = (int64_t)account->memory,
                               [HAS_LISTENED] = account->has_listened};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        g_string_append_printf(text, "%" PRId64 END_OF_FIELD, numbers[i]);
    g_autofree char *texts = g_strjoin(END_OF_FIELD, account->trouble, account->dump,
                                       account->messages, account->log, NULL);
    g_string_append_printf(text, "%s" END_OF_ACCOUNT, texts);
}

const char *account_read(const char *text, Account *account)
{
    const char *end = strstr(text, END_OF_ACCOUNT);
    g_autofree char *own = g_strndup(text, end ? end - text : 0);
    g_auto(GStrv) fields = g_strsplit(own, END_OF_FIELD, -1);
    if (!end || g_strv_length(fields) != FIELDS)
        return NULL;
    *account = (Account){
        .role = (Role)MIN(g_ascii_strtoull(fields[ROLE], NULL, 10), (guint64)ROLE_STEP),
        .step = (guint)g_ascii_strtoull(fields[STEP], NULL, 10),
        .wait_status = (int)g_ascii_strtoll(fields[WAIT_STATUS], NULL, 10),
        .cpu = g_ascii_strtoll(fields[CPU], NULL, 10),
        .memory = g_ascii_strtoull(fields[MEMORY], NULL, 10),
        .has_listened = *fields[HAS_LISTENED] == '1',
        .trouble = g_strdup(fields[TROUBLE]),
        .dump = g_strdup(fields[DUMP]),
        .messages = g_strdup(fields[MESSAGES]),
        .log = g_strdup(fields[LOG]),
    };
    return end + 1;
}

void account_explain(const Account *account, guint log_lines, GString *text)
{
    if (account_has_trouble(account))
        g_string_append_printf(text, "%s\n%s", account->trouble, account->messages);
    g_autofree char *log = log_tail(account->log, strlen(account->log), log_lines, MAX_TAIL);
    if (*log)
        g_string_append_printf(text, "the server's log ends:\n%s", log);
}

char *account_failure(const Account *account)
{
    g_autofree char *messages = text_fold_numbers(account->messages);
    return g_strjoin("\n", account->trouble, account->dump, messages, NULL);
}
