#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "util/helper.h"

static const Command *const commands[] = {
    &demo_command,   &mount_command,  &record_command,  &trace_command,    &check_command,
    &run_command,    &test_command,   &wal_command,     &postgres_command, &bench_command,
    &kv_command,     &ablate_command, &query_command,   &show_command,     &repro_command,
    &report_command, &merge_command,  &restore_command,
};

static void print_help(FILE *to)
{
    fputs("Usage: powercut COMMAND [OPTION...]\n\n"
          "If the power fails at any moment, does a program still have what it promised?\n\n",
          to);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(to, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs(
        "\n`powercut COMMAND --help` has the options and an example.\n"
        "Exit status: 0 nothing failed, 1 a crash state failed, 2 powercut could not do the job.\n",
        to);
}

static Status invoke(const Command *command, char **words, GError **error)
{
    g_autofree char *title = g_strconcat("powercut ", command->name, NULL);
    g_set_prgname(title);
    Invocation invocation = {.command = command,
                             .context = g_option_context_new(command->usage),
                             .arguments = g_strdupv(words)};
    g_option_context_set_summary(invocation.context, command->summary);
    g_option_context_set_description(invocation.context, command->details);
    for (size_t i = 0; command->takes_workload && words[i] && !invocation.workload; i++)
        if (strcmp(words[i], "--") == 0) {
            invocation.workload = words + i + 1;
            for (char **word = invocation.arguments + i; *word; word++)
                g_clear_pointer(word, g_free);
        }
    const Status status = command->run(&invocation, error);
    g_option_context_free(invocation.context);
    g_strfreev(invocation.arguments);
    g_free(invocation.db);
    g_free(invocation.format_name);
    return status;
}

static Status dispatch(char **words, GError **error)
{
    const bool wants_help =
        !strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h");
    if (wants_help && words[1])
        return dispatch((char *[]){words[1], "--help", NULL}, error);
    if (wants_help) {
        print_help(stdout);
        return STATUS_OK;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts(PACKAGE_STRING);
        return STATUS_OK;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_ascii_strcasecmp(words[0], commands[i]->name) == 0)
            return invoke(commands[i], words, error);
    return status_of(
        fail(error, "there is no command '%s'; `powercut --help` lists them", words[0]));
}

/* GLib would turn its "..." into a question mark, since powercut sets no locale. */
static void print_as_is(const char *text)
{
    fputs(text, stdout);
}

int main(int count, char **words)
{
    helper_dispatch(words);
    if (count < 2) {
        print_help(stderr);
        return STATUS_ERROR;
    }
    output_make_interruptible();
    g_set_print_handler(print_as_is);
    g_autoptr(GError) error = NULL;
    Status status = dispatch(words + 1, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        status = status_of(fail_errno(&error, "cannot write to standard output"));
    if (error)
        note("%s", error->message);
    return (int)status;
}
