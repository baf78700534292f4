#include "cli/campaigns/campaign_options.h"

#include "cli/results/summary.h"
#include "crashgen/campaign/sources.h"
#include "trace/disk/volume.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/quantity.h"

enum { DEFAULT_STATES = 1000, DEFAULT_SECTOR = 4096, MAX_JOBS = 1024, MAX_SHARDS = 100 * 1000 };

void campaign_flags_add(CampaignFlags *flags, Invocation *invocation)
{
    ADD_OPTIONS(
        invocation,
        TEXT_OPTION("model", 0, &flags->model, "LIST",
                    "process, posix, strict, ext4, xfs, btrfs, or kernel-ext4 and so on"),
        TEXT_OPTION("states", 0, &flags->states, "N|all",
                    "Distinct states for each campaign (1000)"),
        TEXT_OPTION("losses", 0, &flags->losses, "K",
                    "Every state with at most K operations lost or torn"),
        TEXT_OPTION("cuts", 0, &flags->cuts, "FROM-TO", "Only cuts after these operations"),
        FLAG_OPTION("resume", &flags->resume,
                    "Go on with the latest campaign of this trace, model and checker"),
        TEXT_OPTION("time", 0, &flags->time, "DURATION", "End each campaign after this long"),
        TEXT_OPTION("seed", 0, &flags->seed, "N", "For the choice of states (1)"),
        TEXT_OPTION("jobs", 'j', &flags->jobs, "N", "Checkers at a time (the cores)"),
        TEXT_OPTION("timeout", 0, &flags->timeout, "DURATION", "For one run of the checker (60s)"),
        TEXT_OPTION("sector", 0, &flags->sector, "BYTES", "Where writes tear (4096)"),
        FLAG_OPTION("garbage", &flags->garbage, "Data that never arrived may read as stale bytes"),
        TEXT_OPTION("depth", 0, &flags->depth, "N",
                    "2 cuts the power again while the checker recovers (1)"),
        TEXT_OPTION("shard", 0, &flags->shard, "I/N",
                    "Check only the Ith of N parts of the states"),
        FLAG_OPTION("confirm", &flags->confirm, "Replay each finding on the kernel (needs root)"),
        FLAG_OPTION("no-reuse", &flags->no_reuse,
                    "Run the checker even if all it read before is the same"));
    campaign_flags_add_kernel(flags, invocation);
    cli_add_db(invocation);
    cli_add_format(invocation);
}

void campaign_flags_add_checker(CampaignFlags *flags, Invocation *invocation)
{
    ADD_OPTIONS(
        invocation,
        TEXT_OPTION("check", 0, &flags->check, "COMMAND",
                    "A shell command that exits with 0 on a good state"),
        FLAG_OPTION("check-wal", &flags->check_wal, "Check the rules of a pg_wal directory"),
        FLAG_OPTION("share-network", &flags->share_network,
                    "Give the checker the machine's network, not a loopback of its own"),
        TEXT_OPTION("dir", 0, &flags->dir, "DIR",
                    "Where the checker sees the state (the recorded path)"));
}

void campaign_flags_add_kernel(CampaignFlags *flags, Invocation *invocation)
{
    ADD_OPTIONS(invocation,
                TEXT_OPTION("mkfs-options", 0, &flags->mkfs_options, "OPTIONS",
                            "For the kernel's filesystem, such as '-O fast_commit'"),
                TEXT_OPTION("mount-options", 0, &flags->mount_options, "LIST",
                            "For the kernel's filesystem, such as data=journal"));
}

void campaign_flags_clear(CampaignFlags *flags)
{
    char *texts[] = {flags->check,         flags->model,  flags->states,  flags->time,
                     flags->seed,          flags->jobs,   flags->timeout, flags->sector,
                     flags->dir,           flags->depth,  flags->shard,   flags->mkfs_options,
                     flags->mount_options, flags->native, flags->losses,  flags->cuts};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    study_clear(&flags->study);
}

static bool resolve_models(CampaignFlags *flags, const char *list, GError **error)
{
    g_auto(GStrv) names = cli_list("--model", list, error);
    bool has_kernel = flags->confirm || flags->native;
    for (char **name = names; name && *name; name++) {
        Source source;
        if (!source_named(*name, &source, error) ||
            (source.is_available && !source.is_available(&source, error)))
            return false;
        const VolumeOptions volume = {.type = source_confirming_filesystem(&source)};
        if (flags->confirm && !cli_option(volume_is_possible(&volume, error), "--confirm", error))
            return false;
        has_kernel |= source.observes;
        g_array_append_val(flags->study.sources, source);
    }
    return names &&
           (has_kernel || (!flags->mkfs_options && !flags->mount_options) ||
            fail(error,
                 "--mkfs-options and --mount-options are for the kernel-* models and --confirm"));
}

static bool resolve_checker(CampaignFlags *flags, const char *type, GError **error)
{
    if (!type && (flags->check != NULL) == flags->check_wal)
        return fail(error, "give one checker: --check 'SHELL COMMAND' or --check-wal");
    if (flags->dir) {
        g_autofree char *typed = flags->dir;
        flags->dir = path_resolve(typed);
    }
    CheckerSpec *spec = &flags->study.options.checker;
    *spec = (CheckerSpec){.type = type ?: (flags->check ? "command" : "check-wal"),
                          .argument = flags->check,
                          .directory = flags->dir,
                          .timeout = G_TIME_SPAN_MINUTE,
                          .never_reuses = flags->no_reuse,
                          .shares_network = flags->share_network};
    return cli_duration("--timeout", flags->timeout, &spec->timeout, error);
}

static bool resolve_shard(const char *text, CampaignOptions *options, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text ?: "1/1", "/", -1);
    uint64_t shard, shards;
    if (g_strv_length(parts) != 2 || !parse_count(parts[1], 1, MAX_SHARDS, &shards, NULL) ||
        !parse_count(parts[0], 1, shards, &shard, NULL))
        return fail(error, "--shard: '%s' is not I/N, with I from 1 to N and N at most %d", text,
                    MAX_SHARDS);
    options->shard = (uint32_t)shard;
    options->shards = (uint32_t)shards;
    return true;
}

/* "7" is one cut, and "7-" goes to the end. */
static bool resolve_cuts(const char *text, CampaignOptions *options, GError **error)
{
    if (!text)
        return true;
    g_auto(GStrv) parts = g_strsplit(text, "-", 2);
    const char *to = parts[0] ? g_strstrip(parts[1] ?: parts[0]) : "";
    uint64_t first, last = 0;
    if (!parts[0] || !parse_count(parts[0], 0, MAX_OPERATIONS, &first, NULL) ||
        (*to && !parse_count(to, MAX(first, 1), INT32_MAX, &last, NULL)))
        return fail(error, "--cuts: '%s' is not FROM-TO: the `seq` of two operations, in order",
                    text);
    options->first_cut = (Seq)first;
    options->last_cut = (Seq)last;
    return true;
}

/* Which states are to be checked. */
static bool resolve_scope(CampaignFlags *flags, GError **error)
{
    CampaignOptions *options = &flags->study.options;
    const bool wants_all =
        flags->states ? g_ascii_strcasecmp(flags->states, "all") == 0 : flags->losses != NULL;
    uint64_t losses = 0;
    options->states = wants_all ? STATES_ALL : DEFAULT_STATES;
    options->has_default_states = !flags->states;
    if (!(wants_all ||
          cli_count("--states (or 'all')", flags->states, 1, INT32_MAX, &options->states, error)) ||
        !cli_count("--losses", flags->losses, 0, MAX_OPERATIONS, &losses, error) ||
        !resolve_cuts(flags->cuts, options, error))
        return false;
    options->limits_losses = flags->losses != NULL;
    options->resumes = flags->resume;
    options->losses = (uint32_t)losses;
    ARRAY_EACH (const Source, source, flags->study.sources)
        if (source->observes && (flags->losses || flags->cuts))
            return fail(error, "%s takes no %s: the kernel chooses its states", source->name,
                        flags->losses ? "--losses" : "--cuts");
    return true;
}

bool campaign_flags_resolve(CampaignFlags *flags, const Target *target, GError **error)
{
    flags->study = study_new(target);
    CampaignOptions *options = &flags->study.options;
    uint64_t jobs = g_get_num_processors(), sector = DEFAULT_SECTOR, depth = 1;
    *options = (CampaignOptions){.seed = 1,
                                 .confirms = flags->confirm,
                                 .has_garbage = flags->garbage,
                                 .source_options = {.mkfs_options = flags->mkfs_options,
                                                    .mount_options = flags->mount_options}};

    if (!resolve_checker(flags, target->checker, error) ||
        !resolve_models(flags, flags->model ?: target->default_models, error) ||
        !resolve_scope(flags, error) ||
        !cli_count("--seed", flags->seed, 0, INT64_MAX, &options->seed, error) ||
        !cli_count("--jobs", flags->jobs, 1, MAX_JOBS, &jobs, error) ||
        !cli_count("--depth", flags->depth, 1, MAX_CUTS, &depth, error) ||
        !resolve_shard(flags->shard, options, error) ||
        !cli_duration("--time", flags->time, &options->time, error) ||
        !cli_size("--sector", flags->sector, MIN_SECTOR, MAX_WRITE, &sector, error))
        return false;
    if (flags->resume && depth > 2)
        return fail(error, "--resume takes no --depth above 2: recoveries are recorded anew each "
                           "time, so it can go on only below a first cut");
    options->depth = (uint32_t)depth;
    options->checker.is_recorded = depth > 1;
    options->jobs = (uint32_t)jobs;
    options->sector = (uint32_t)sector;
    return (sector & (sector - 1)) == 0 ||
           fail(error, "--sector: '%s' is not a power of two", flags->sector);
}

char *campaign_ids(const CampaignFlags *flags)
{
    GString *ids = g_string_new("0");
    ARRAY_EACH (const Trial, trial, flags->study.trials)
        ARRAY_EACH (const CampaignRow, campaign, trial->campaigns)
            g_string_append_printf(ids, ",%" G_GINT64_FORMAT, campaign->id);
    if (flags->study.second_looks)
        ARRAY_EACH (const int64_t, id, flags->study.second_looks)
            g_string_append_printf(ids, ",%" G_GINT64_FORMAT, *id);
    return g_string_free(ids, false);
}

static bool has_failures(const Study *study)
{
    if (study->second_looks)
        return study->new_findings > 0;
    ARRAY_EACH (const Trial, trial, study->trials)
        ARRAY_EACH (const CampaignRow, campaign, trial->campaigns)
            if (campaign->totals.failed)
                return true;
    return false;
}

Status campaigns_conclude(const CampaignFlags *flags, const Invocation *invocation,
                          Results *results, GError **error)
{
    g_autofree char *ids = campaign_ids(flags);
    if (invocation->format == FORMAT_TABLE &&
        !(flags->study.second_looks ? print_new_findings : print_findings)(results, ids, error))
        return STATUS_ERROR;
    if (interrupt_signal())
        return status_of(
            fail(error, "interrupted; the outcomes so far are in %s", results_path(results)));
    return has_failures(&flags->study) ? STATUS_FAILED_STATE : STATUS_OK;
}

Status check_trace(CampaignFlags *flags, const Invocation *invocation, Results *results,
                   const Trace *trace, GError **error)
{
    if (!study_run(&flags->study, trace, results, error))
        return STATUS_ERROR;
    g_autofree char *ids = campaign_ids(flags);
    if (!print_campaigns(results, ids, invocation->format, error))
        return STATUS_ERROR;
    return campaigns_conclude(flags, invocation, results, error);
}
