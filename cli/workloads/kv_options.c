#include "cli/workloads/kv_options.h"

#include <inttypes.h>

#include "cli/workloads/wal_options.h"
#include "util/quantity.h"
#include "workloads/wal/policy.h"

enum {
    MAX_CLIENTS = 1 << 14,
    MAX_CHECKPOINT_SEGMENTS = 1024,
    SMALLEST_RANGE = 1 << 10,
    DEFAULT_RANGE_MAX = 512 << 20,
    RANGE_MAX_PER_MIN = 4,
    DEFAULT_CONNECTIONS = 64
};

static const uint64_t largest_range = (uint64_t)1 << 50;
static const double lowest_rate = 0.001, highest_rate = 1e9;

typedef struct {
    char *read_percent, *min_block, *max_block, *concurrency, *max_rate, *max_ops, *ramp, *duration,
        *write_seq, *seed, *trace_threshold;
    char *policy, *segment_size, *checkpoint_segments, *range_min, *range_max, *connections;
    gboolean sequential, verify;
} Flags;

static void flags_clear(Flags *flags)
{
    char *texts[] = {flags->read_percent,
                     flags->min_block,
                     flags->max_block,
                     flags->concurrency,
                     flags->max_rate,
                     flags->max_ops,
                     flags->ramp,
                     flags->duration,
                     flags->write_seq,
                     flags->seed,
                     flags->trace_threshold,
                     flags->policy,
                     flags->segment_size,
                     flags->checkpoint_segments,
                     flags->range_min,
                     flags->range_max,
                     flags->connections};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static void flags_add(Flags *flags, Invocation *invocation)
{
    ADD_OPTIONS(
        invocation,
        TEXT_OPTION("read-percent", 0, &flags->read_percent, "N", "The share of reads (0)"),
        TEXT_OPTION("min-block-bytes", 0, &flags->min_block, "BYTES", "The smallest value (1)"),
        TEXT_OPTION("max-block-bytes", 0, &flags->max_block, "BYTES", "The largest value (1)"),
        TEXT_OPTION("concurrency", 0, &flags->concurrency, "N", "Clients (twice the cores)"),
        TEXT_OPTION("max-rate", 0, &flags->max_rate, "N", "Operations a second (no limit)"),
        TEXT_OPTION("max-ops", 0, &flags->max_ops, "N", "Stop after so many (no limit)"),
        TEXT_OPTION("ramp", 0, &flags->ramp, "DURATION", "First start the clients, unmeasured"),
        TEXT_OPTION("duration", 0, &flags->duration, "DURATION", "After the ramp (no limit)"),
        TEXT_OPTION("write-seq", 0, &flags->write_seq, "R|S<N>",
                    "Go on after N random or sequential keys (R0)"),
        FLAG_OPTION("sequential", &flags->sequential, "Write keys in order"),
        TEXT_OPTION("seed", 0, &flags->seed, "N", "Of the keys and values (1)"),
        TEXT_OPTION("trace-threshold", 0, &flags->trace_threshold, "DURATION",
                    "Say where the time of each slower operation went"),
        TEXT_OPTION("policy", 0, &flags->policy, "NAME", "Of the store's WAL (recycle-marker)"),
        TEXT_OPTION("segment-size", 0, &flags->segment_size, "BYTES",
                    "A power of two, for a new store (16MiB)"),
        TEXT_OPTION("checkpoint-segments", 0, &flags->checkpoint_segments, "N",
                    "Segments between checkpoints (4)"),
        TEXT_OPTION("range-max-bytes", 0, &flags->range_max, "BYTES",
                    "A larger range splits (512MiB)"),
        TEXT_OPTION("range-min-bytes", 0, &flags->range_min, "BYTES",
                    "A smaller range merges (a quarter of that)"),
        FLAG_OPTION("verify", &flags->verify, "Recover the store and check it against the acks"),
        TEXT_OPTION("connections", 0, &flags->connections, "N", "To each server, at most (64)"));
    cli_add_format(invocation);
}

/* As in cockroach, a duration of zero means none. */
static bool parse_span(const char *name, const char *text, GTimeSpan *span, GError **error)
{
    return !text || g_regex_match_simple("^(0+(\\.0*)?(us|ms|s|m|h)?)+$", text, 0, 0) ||
           cli_duration(name, text, span, error);
}

static bool parse_rate(const char *text, double *rate, GError **error)
{
    if (!text)
        return true;
    char *end;
    uint64_t count;
    *rate = g_ascii_strtod(text, &end);
    if (parse_count(text, 0, (uint64_t)highest_rate, &count, NULL))
        *rate = (double)count;
    else if (*end || !(*rate >= lowest_rate && *rate <= highest_rate))
        return fail(error, "--max-rate: '%s' is not 0 or a number from %g to %.0f", text,
                    lowest_rate, highest_rate);
    return true;
}

static bool parse_keys(const Flags *flags, KvLoadOptions *load, GError **error)
{
    const char *text = flags->write_seq ?: (flags->sequential ? "S0" : "R0");
    const char order = g_ascii_toupper(*text);
    load->is_sequential = order == 'S';
    if ((order != 'R' && order != 'S') ||
        !parse_count(text + 1, 0, INT64_MAX, &load->write_seq, NULL))
        return fail(error, "--write-seq: '%s' is not R or S and a number, such as R1000000", text);
    if (flags->sequential && !load->is_sequential)
        return fail(error, "--write-seq: '%s' is for random keys, not for --sequential", text);
    return !flags->seed ||
           g_ascii_string_to_signed(flags->seed, 10, INT64_MIN, INT64_MAX, &load->seed, NULL) ||
           fail(error, "--seed: '%s' is not a whole number of 64 bits", flags->seed);
}

static bool parse_load(const Flags *flags, KvLoadOptions *load, GError **error)
{
    *load = (KvLoadOptions){.min_block_bytes = 1,
                            .max_block_bytes = 1,
                            .concurrency = 2 * g_get_num_processors(),
                            .seed = 1};
    return cli_count("--read-percent", flags->read_percent, 0, 100, &load->read_percent, error) &&
           cli_size("--min-block-bytes", flags->min_block, 0, KV_MAX_VALUE, &load->min_block_bytes,
                    error) &&
           cli_size("--max-block-bytes", flags->max_block, 0, KV_MAX_VALUE, &load->max_block_bytes,
                    error) &&
           cli_count("--concurrency", flags->concurrency, 1, MAX_CLIENTS, &load->concurrency,
                     error) &&
           parse_rate(flags->max_rate, &load->max_rate, error) &&
           cli_count("--max-ops", flags->max_ops, 0, INT64_MAX, &load->max_ops, error) &&
           parse_span("--ramp", flags->ramp, &load->ramp, error) &&
           parse_span("--duration", flags->duration, &load->duration, error) &&
           parse_span("--trace-threshold", flags->trace_threshold, &load->trace_threshold, error) &&
           parse_keys(flags, load, error) &&
           (load->min_block_bytes <= load->max_block_bytes ||
            fail(error, "--min-block-bytes (%" PRIu64 ") is above --max-block-bytes (%" PRIu64 ")",
                 load->min_block_bytes, load->max_block_bytes));
}

static bool parse_store(const Flags *flags, KvStoreOptions *store, GError **error)
{
    const char *acks = g_getenv("POWERCUT_ACKS");
    *store = (KvStoreOptions){.policy = policy_named(flags->policy ?: "recycle-marker", error),
                              .checkpoint_segments = 4,
                              .range_max_bytes = DEFAULT_RANGE_MAX,
                              .acks = acks && *acks ? acks : NULL};
    if (!cli_option(store->policy, "--policy", error) ||
        !cli_segment_size(flags->segment_size, WAL_MIN_SEGMENT, &store->segment_size, error) ||
        !cli_count("--checkpoint-segments", flags->checkpoint_segments, 1, MAX_CHECKPOINT_SEGMENTS,
                   &store->checkpoint_segments, error) ||
        !cli_size("--range-max-bytes", flags->range_max, SMALLEST_RANGE, largest_range,
                  &store->range_max_bytes, error))
        return false;
    store->range_min_bytes = store->range_max_bytes / RANGE_MAX_PER_MIN;
    return cli_size("--range-min-bytes", flags->range_min, 0, largest_range,
                    &store->range_min_bytes, error) &&
           (store->range_min_bytes <= store->range_max_bytes ||
            fail(error, "--range-min-bytes (%" PRIu64 ") is above --range-max-bytes (%" PRIu64 ")",
                 store->range_min_bytes, store->range_max_bytes));
}

static bool is_url(const char *word)
{
    return g_str_has_prefix(word, "postgresql://") || g_str_has_prefix(word, "postgres://");
}

static bool choose_job(const Flags *flags, char *const *targets, KvJob *job, GError **error)
{
    for (char *const *word = targets; *word; word++) {
        if (is_url(*word))
            continue;
        /* A mistyped URL must not become a directory that is named after its password. */
        if (g_regex_match_simple("://|^postgres(ql)?:|password *=", *word, G_REGEX_RAW, 0))
            return fail(error, "a server's URL must begin with postgresql:// or postgres://");
        if (targets[1])
            return fail(error, "give one directory, or only URLs");
    }
    if (!is_url(*targets)) {
        *job = flags->verify ? KV_VERIFY : KV_LOAD_STORE;
        return !flags->connections || fail(error, "--connections is for a URL, not a directory");
    }
    *job = KV_LOAD_SERVERS;
    return !(flags->verify || flags->policy || flags->segment_size || flags->checkpoint_segments ||
             flags->range_min || flags->range_max) ||
           fail(error, "--verify, --policy, --segment-size, --checkpoint-segments and "
                       "--range-*-bytes are for a directory, not a URL");
}

bool kv_options_parse(Invocation *invocation, KvOptions *options, GError **error)
{
    g_auto(Flags) flags = {0};
    flags_add(&flags, invocation);
    options->connections = DEFAULT_CONNECTIONS;
    return cli_parse(invocation, error) &&
           choose_job(&flags, invocation->arguments, &options->job, error) &&
           parse_load(&flags, &options->load, error) &&
           parse_store(&flags, &options->store, error) &&
           cli_count("--connections", flags.connections, 1, MAX_CLIENTS, &options->connections,
                     error);
}
