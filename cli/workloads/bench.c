#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "cli/cli.h"
#include "cli/workloads/wal_options.h"
#include "trace/disk/volume.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "workloads/wal/cleanup_bench.h"

static void contender_free(void *contender)
{
    ((Contender *)contender)->free(contender);
}

static bool parse_file_counts(const char *list, uint64_t segment_size, const Scratch *scratch,
                              GArray *counts, GError **error)
{
    g_auto(GStrv) words = cli_list("--files", list, error);
    struct statvfs room = {0};
    fstatvfs(scratch->fd, &room);
    for (char **word = words; word && *word; word++) {
        uint64_t files;
        if (!cli_count("--files", *word, 1, MAX_BENCH_FILES, &files, error))
            return false;
        if (room.f_blocks && (files + 1) * segment_size > room.f_bavail * room.f_frsize) {
            g_autofree char *needed =
                g_format_size_full((files + 1) * segment_size, G_FORMAT_SIZE_IEC_UNITS);
            return fail(error, "--files: %s segments take %s, more than is free there", *word,
                        needed);
        }
        g_array_append_val(counts, files);
    }
    return words != NULL;
}

static bool add_policies(GPtrArray *contenders, const char *list, const Scratch *scratch,
                         uint64_t segment_size, GError **error)
{
    g_auto(GStrv) names = cli_list("--policy", list, error);
    for (char **name = names; name && *name; name++) {
        Contender *contender = policy_contender_new(*name, scratch, segment_size, error);
        if (!contender)
            return false;
        g_ptr_array_add(contenders, contender);
    }
    return names != NULL;
}

static bool add_builds(GPtrArray *contenders, char **bindirs, const Scratch *scratch,
                       uint64_t segment_size, char **settings, GError **error)
{
    for (guint i = 0; bindirs[i]; i++) {
        Contender *contender =
            build_contender_new(bindirs[i], scratch, i, segment_size, settings, error);
        if (!contender)
            return false;
        g_ptr_array_add(contenders, contender);
    }
    return true;
}

/* It is sparse, so room to spare costs nothing. */
static uint64_t image_size(const GArray *counts, uint64_t segment_size, char **bindirs)
{
    enum { SPARE_SEGMENTS = 8, SPARE_BYTES = 1 << 30 };
    uint64_t most = 0;
    ARRAY_EACH (const uint64_t, files, counts)
        most = MAX(most, *files);
    return 2 * (most + SPARE_SEGMENTS) * segment_size * (bindirs ? g_strv_length(bindirs) : 1) +
           SPARE_BYTES;
}

/* The mount is in a namespace of our own, so it goes with us however we end. */
static Scratch *enter_image(const Scratch *outer, uint64_t size, GError **error)
{
    const VolumeOptions ext4 = {.type = "ext4"};
    if (geteuid() != 0 || unshare(CLONE_NEWNS) != 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0) {
        error_set(error, 0, "it takes root to make and mount an image");
        return NULL;
    }
    g_autofree char *path = g_build_filename(outer->path, "image", NULL);
    g_autofree char *mount_point = scratch_subdirectory(outer, "ext4", error);
    if (!mount_point || !volume_is_possible(&ext4, error) ||
        !volume_format(&ext4, path, size, error))
        return NULL;
    g_auto(Fd) image = open(path, O_RDWR | O_CLOEXEC);
    return volume_attach(&ext4, image, mount_point, error) ? scratch_new(mount_point, error) : NULL;
}

static Status run(Invocation *invocation, GError **error)
{
    g_autofree char *policy = NULL, *files = NULL, *size = NULL, *runs = NULL, *warm_ups = NULL;
    gboolean wants_image = false;
    g_auto(GStrv) bindirs = NULL;
    g_auto(GStrv) settings = NULL;
    ADD_OPTIONS(
        invocation,
        REPEATED_OPTION("bindir", &bindirs, "DIR",
                        "A PostgreSQL build, instead of policies; repeat it"),
        REPEATED_OPTION("set", &settings, "NAME=VALUE",
                        "For the builds, which start with wal_recycle=off"),
        TEXT_OPTION("policy", 0, &policy, "LIST",
                    "Policies of the built-in WAL (remove-per-file,remove-batched)"),
        TEXT_OPTION("files", 0, &files, "LIST", "Segments for each cleanup (1,8,32,64,128)"),
        TEXT_OPTION("segment-size", 0, &size, "BYTES", "A power of two (16MiB)"),
        FLAG_OPTION("image", &wants_image,
                    "Run on a new journaled ext4 in an image in DIR (needs root)"),
        TEXT_OPTION("runs", 0, &runs, "N", "Timed runs (5)"),
        TEXT_OPTION("warm-ups", 0, &warm_ups, "N", "Runs before those (3)"));
    cli_add_format(invocation);
    CleanupBench bench = {.warm_ups = 3, .runs = 5};
    uint64_t segment_size = 16 << 20;
    if (!cli_parse(invocation, error) || !cli_settings(settings, error) ||
        !cli_segment_size(size, bindirs ? 1 << 20 : WAL_MIN_SEGMENT, &segment_size, error) ||
        !cli_count("--runs", runs, 1, 1000, &bench.runs, error) ||
        !cli_count("--warm-ups", warm_ups, 0, 1000, &bench.warm_ups, error))
        return STATUS_ERROR;
    if (bindirs ? policy != NULL : settings != NULL)
        return status_of(fail(error, "give --policy, or --bindir with any --set"));
    interrupt_catch();
    const char *directory = invocation->arguments[0];
    g_autoptr(Scratch) outer = scratch_new(directory, error);
    g_autoptr(GArray) counts = bench.file_counts = ARRAY_NEW(uint64_t);
    if (!outer || !parse_file_counts(files ?: "1,8,32,64,128", segment_size, outer, counts, error))
        return STATUS_ERROR;
    const bool has_image = wants_image || !directory;
    g_autoptr(Scratch) image =
        has_image ? enter_image(outer, image_size(counts, segment_size, bindirs), error) : NULL;
    if (has_image && !image) {
        g_prefix_error(error, directory ? "--image: " : "with no DIR, ");
        return STATUS_ERROR;
    }
    const Scratch *scratch = image ?: outer;
    g_autoptr(GPtrArray) contenders = bench.contenders =
        g_ptr_array_new_with_free_func(contender_free);
    if (!(bindirs ? add_builds(contenders, bindirs, scratch, segment_size, settings, error)
                  : add_policies(contenders, policy ?: "remove-per-file,remove-batched", scratch,
                                 segment_size, error)))
        return STATUS_ERROR;
    const char *caveat;
    g_autofree char *filesystem = filesystem_describe(scratch, &caveat);
    bench.filesystem = filesystem;
    bench.heading = bindirs ? "bindir" : "policy";
    if (caveat)
        note("%s is on %s, which here %s: batching syncs will show little or no gain; try --image",
             directory, filesystem, caveat);
    return status_of(cleanup_bench_run(&bench, invocation->format, error));
}

const Command bench_command = {
    .name = "bench",
    .usage = "[DIR]",
    .summary = "Time checkpoint cleanup under each policy or PostgreSQL build",
    .details = "It runs on DIR's real filesystem, in a subdirectory of its own, with no FUSE. The "
               "policies\n"
               "alternate. Each ratio is to the first policy. With no DIR it makes an image, as "
               "--image does.\n\n"
               "Example:\n"
               "  powercut bench /var/tmp --policy recycle-per-file,recycle-marker --files 8,64\n",
    .max_arguments = 1,
    .run = run,
};
