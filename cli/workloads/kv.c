#include <limits.h>
#include <sys/resource.h>

#include "cli/workloads/kv_report.h"
#include "util/interrupt.h"
#include "workloads/kv/servers.h"

static Status verify(const Invocation *invocation, const KvOptions *options, GError **error)
{
    KvVerdict verdict;
    if (!kv_store_verify(invocation->arguments[0], options->store.acks, &verdict, error))
        return STATUS_ERROR;
    g_autofree char *breach = verdict.breach;
    kv_print_verdict(&verdict, invocation->format);
    return breach ? STATUS_FAILED_STATE : STATUS_OK;
}

static bool load_store(const Invocation *invocation, const KvOptions *options, GError **error)
{
    interrupt_catch();
    KvTarget *store = kv_store_open(invocation->arguments[0], &options->store, error);
    if (!store)
        return false;
    KvFigures figures;
    KvStoreFigures store_figures;
    const bool has_run = kv_load_run(&options->load, store, &figures, error);
    if (!kv_store_close(store, &store_figures, has_run ? error : NULL) || !has_run)
        return false;
    kv_print_summary(&options->load, &figures, &store_figures, invocation->format);
    return true;
}

static bool load_servers(const Invocation *invocation, const KvOptions *options, GError **error)
{
    KvTarget *servers = kv_servers_open(invocation->arguments, options->load.concurrency,
                                        options->connections, error);
    if (!servers)
        return false;
    interrupt_catch(); /* not sooner, so that a signal ends the wait for a silent server */
    KvFigures figures;
    const bool has_run = kv_load_run(&options->load, servers, &figures, error);
    kv_servers_close(servers);
    if (!has_run)
        return false;
    kv_print_summary(&options->load, &figures, NULL, invocation->format);
    return figures.all.count || !figures.errors || fail(error, "every operation failed");
}

/* Each range and each connection takes a descriptor. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A usage error quotes what was typed, which may be a URL in the wrong place. */
static void hide_urls(GError *error)
{
    g_autoptr(GRegex) secret =
        g_regex_new("(://|password *=)[^ ].*", G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autofree char *message = error->message;
    error->message = g_regex_replace(secret, message, -1, 0, "\\1...", 0, NULL);
}

static Status run(Invocation *invocation, GError **error)
{
    KvOptions options;
    if (!kv_options_parse(invocation, &options, error)) {
        hide_urls(*error);
        return STATUS_ERROR;
    }
    allow_many_files();
    if (options.job == KV_VERIFY)
        return verify(invocation, &options, error);
    options.load.each_second = invocation->format == FORMAT_TABLE ? kv_print_progress : NULL;
    return status_of(options.job == KV_LOAD_STORE ? load_store(invocation, &options, error)
                                                  : load_servers(invocation, &options, error));
}

const Command kv_command = {
    .name = "kv",
    .usage = "DIR|URL...",
    .summary = "Run a key-value load and print its latencies",
    .details =
        "DIR is an embedded store on the built-in WAL, created if absent. A URL "
        "(postgresql://...)\n"
        "is a server, on which it writes to the table kv. Without --duration or --max-ops the "
        "load\n"
        "runs until it is interrupted.\n\n"
        "Example:\n"
        "  powercut kv /var/tmp/kv --read-percent 50 --max-rate 5000 --duration 10s\n"
        "  powercut run d --check 'powercut kv d --verify' -- powercut kv d --max-ops 200 \\\n"
        "      --max-block-bytes 1000 --segment-size 16kB --range-max-bytes 16kB\n",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .run = run,
};
