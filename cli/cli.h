/* What the commands share. */
#pragma once

#include "util/error.h"
#include "util/table.h"

typedef enum { STATUS_OK, STATUS_FAILED_STATE, STATUS_ERROR } Status;

typedef struct Invocation Invocation;

typedef struct {
    const char *name, *usage, *summary;
    const char *details; /* for --help; it ends in an example */
    int min_arguments, max_arguments;
    bool takes_workload; /* after "--" */
    Status (*run)(Invocation *invocation, GError **error);
} Command;

struct Invocation {
    const Command *command;
    GOptionContext *context;
    char **arguments; /* after cli_parse, what is not an option, from index 0 */
    char **workload;
    char *db, *format_name;
    Format format;
};

/* Values are taken as bytes, since they need not be UTF-8. */
#define TEXT_OPTION(name, letter, variable, placeholder, help)                                     \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME, variable, help, placeholder                        \
    }
#define REPEATED_OPTION(name, variable, placeholder, help)                                         \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, variable, help, placeholder                       \
    }
#define FLAG_OPTION(name, variable, help)                                                          \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_NONE, variable, help, NULL                                        \
    }
#define ADD_OPTIONS(invocation, ...)                                                               \
    g_option_context_add_main_entries((invocation)->context,                                       \
                                      (const GOptionEntry[]){__VA_ARGS__, {0}}, NULL)

void cli_add_db(Invocation *invocation);
void cli_add_format(Invocation *invocation);
bool cli_parse(Invocation *invocation, GError **error);

/* Puts the option's name before the error, if there is one. Returns `ok`. */
bool cli_option(bool ok, const char *name, GError **error);
/* These leave *value alone if `text` is NULL. */
bool cli_count(const char *name, const char *text, uint64_t min, uint64_t max, uint64_t *value,
               GError **error);
bool cli_size(const char *name, const char *text, uint64_t min, uint64_t max, uint64_t *value,
              GError **error);
bool cli_duration(const char *name, const char *text, GTimeSpan *value, GError **error);
/* The words of a list with commas or spaces between, each once. There is at least one. */
char **cli_list(const char *name, const char *text, GError **error);

static inline Status status_of(bool ok)
{
    return ok ? STATUS_OK : STATUS_ERROR;
}

extern const Command mount_command, record_command, restore_command, trace_command, check_command,
    run_command, query_command, show_command, repro_command, wal_command, demo_command,
    bench_command, report_command, postgres_command, ablate_command, merge_command, kv_command,
    test_command;
