#include "cli/campaigns/campaign_options.h"
#include "cli/campaigns/matrix.h"
#include "cli/recording_options.h"
#include "crashgen/campaign/sources.h"
#include "crashgen/subject/native.h"
#include "workloads/file/catalogue.h"

static bool list_catalogue(Format format, GError **error)
{
    g_autoptr(GPtrArray) files = catalogue_load(error);
    if (!files)
        return false;
    Table *table = table_new(format, (const char *[]){"target", "missing", "about", NULL});
    for (guint i = 0; i < files->len; i++) {
        const TargetFile *file = files->pdata[i];
        const Entry *missing = target_file_missing(file);
        table_text(table, file->name);
        table_text(table, missing ? missing->text : NULL);
        table_text(table, file->about);
    }
    table_end(table);
    return true;
}

static bool load_files(char **typed, GPtrArray *files, GError **error)
{
    for (; *typed; typed++) {
        TargetFile *file = catalogue_find(*typed, error);
        if (!file)
            return false;
        g_ptr_array_add(files, file);
        if (!target_file_resolve(file, error))
            return false;
    }
    return true;
}

static bool go_native(CampaignFlags *flags, const char *typed, VolumeOptions *volume,
                      GError **error)
{
    g_autofree char *name = g_strconcat("native-", typed, NULL);
    Source *source = &g_array_index(flags->study.sources, Source, 0);
    if (flags->model || flags->confirm)
        return fail(error, "--native takes no --model or --confirm: its states are real");
    if (!source_named(name, source, NULL))
        return fail(error, "--native: '%s' is not ext4, xfs or btrfs", typed);
    *volume = (VolumeOptions){.type = source->filesystem,
                              .mkfs_options = flags->mkfs_options,
                              .mount_options = flags->mount_options};
    return cli_option(volume_is_possible(volume, error), "--native", error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CampaignFlags) flags = {0};
    g_auto(RecordingFlags) recording = {0};
    gboolean lists = false;
    ADD_OPTIONS(
        invocation, FLAG_OPTION("list", &lists, "List the catalogue"),
        TEXT_OPTION("native", 0, &flags.native, "FS",
                    "Run on a real ext4, xfs or btrfs, and crash its disk (needs root)"),
        FLAG_OPTION("share-network", &flags.share_network,
                    "Give the commands the machine's network, not a loopback of their own"));
    recording_flags_add(&recording, invocation);
    campaign_flags_add(&flags, invocation);
    if (!cli_parse(invocation, error))
        return STATUS_ERROR;
    if (lists == (invocation->arguments[0] != NULL))
        return status_of(fail(error, "usage: powercut test %s (see --help)", test_command.usage));
    if (lists)
        return status_of(list_catalogue(invocation->format, error));
    if (recording.output && invocation->arguments[1])
        return status_of(fail(error, "-o keeps one trace, so it takes one target"));
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)target_file_free);
    FileTargetOptions options = {.files = files, .rehearsal.shares_network = flags.share_network};
    if (!campaign_flags_resolve(&flags, &file_target, error) ||
        !recording_flags_resolve(&recording, &options.rehearsal.recording, error) ||
        (flags.native && !go_native(&flags, flags.native, &options.rehearsal.native, error)) ||
        !load_files(invocation->arguments, files, error))
        return STATUS_ERROR;
    options.rehearsal.recording.holds_requests = !recording.no_holds && !flags.native;

    options.jobs = flags.jobs ? flags.study.options.jobs : 0;
    /* Servers on one network would fight for their ports. */
    if ((flags.share_network && !flags.jobs) ||
        (flags.native && !native_allows_many(&options.rehearsal.native)))
        options.jobs = 1;
    options.rehearsal.timeout = flags.timeout ? flags.study.options.checker.timeout : 0;
    g_autoptr(Results) results = results_open(invocation->db, RESULTS_CREATE, error);
    if (!results || !study_run(&flags.study, &options, results, error))
        return STATUS_ERROR;
    print_matrix(&flags.study, invocation->format);
    return campaigns_conclude(&flags, invocation, results, error);
}

const Command test_command = {
    .name = "test",
    .usage = "(FILE|NAME... | --list)",
    .summary = "Test a program from a target file, or one of the catalogue by name",
    .details =
        "A target file is YAML: `steps` is a list of shell commands, and `dump` prints the "
        "data. After a\n"
        "crash the dump must be as after the last finished step, or the next. The other keys "
        "are serve,\n"
        "ready, setup, repair, prelude, check, promise, needs and user. --jobs and --timeout "
        "default to\n"
        "what suits the program, and the model to posix.\n\n"
        "Example:\n"
        "  powercut test sqlite redis --model ext4\n"
        "  powercut test mine.yaml --native ext4\n",
    .max_arguments = G_MAXINT,
    .run = run,
};
