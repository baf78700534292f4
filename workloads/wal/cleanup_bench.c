#include "workloads/wal/cleanup_bench.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "crashgen/campaign/progress.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/mounts.h"
#include "workloads/wal/policy.h"

typedef struct {
    Contender contender;
    const Policy *policy;
    const Scratch *scratch;
    uint64_t segment_size;
} PolicyContender;

static bool clean_up_by_policy(Contender *contender, uint64_t files, double *milliseconds,
                               GError **error)
{
    const PolicyContender *self = (PolicyContender *)contender;
    g_autofree char *path = scratch_subdirectory(self->scratch, "pg_wal", error);
    if (!path)
        return false;
    g_auto(Fd) directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A journal gives freed blocks back only once it has committed. */
    fsync(self->scratch->fd);
    if (!wal_populate(directory, self->segment_size, files + 1, error))
        return false;
    const WalOptions options = {.policy = self->policy,
                                .segment_size = self->segment_size,
                                .recycle_ahead = files,
                                .archives = true};
    const Lsn redo = (files + 1) * self->segment_size;
    g_autoptr(Wal) wal = wal_open(directory, &options, redo);
    const int64_t started = g_get_monotonic_time();
    wal_clean(wal, redo);
    *milliseconds = (double)(g_get_monotonic_time() - started) / G_TIME_SPAN_MILLISECOND;
    return wal_check(wal, error);
}

Contender *policy_contender_new(const char *policy, const Scratch *scratch, uint64_t segment_size,
                                GError **error)
{
    const Policy *found = policy_named(policy, error);
    if (!found)
        return NULL;
    PolicyContender *self = g_new(PolicyContender, 1);
    *self = (PolicyContender){{found->name, clean_up_by_policy, (void (*)(Contender *))g_free},
                              found,
                              scratch,
                              segment_size};
    return &self->contender;
}

typedef struct {
    uint64_t files;
    const char *name;
    double median, least, most, ratio;
} Row;

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* The contenders alternate, so that a drift in the machine's speed hits all alike. */
static bool measure(const CleanupBench *bench, uint64_t files, GArray *rows, GError **error)
{
    const uint64_t rounds = bench->warm_ups + bench->runs;
    g_autofree double *times = g_new(double, bench->contenders->len *rounds);
    for (uint64_t round = 0; round < rounds; round++)
        for (guint i = 0; i < bench->contenders->len; i++) {
            Contender *contender = bench->contenders->pdata[i];
            progress_say("%" PRIu64 " files: round %" PRIu64 " of %" PRIu64 ", %s", files,
                         round + 1, rounds, contender->name);
            if (interrupt_signal())
                return fail(error, "interrupted");
            if (!contender->clean_up(contender, files, &times[i * rounds + round], error))
                return false;
        }
    for (guint i = 0, first = rows->len; i < bench->contenders->len; i++) {
        double *runs = &times[i * rounds + bench->warm_ups];
        qsort(runs, bench->runs, sizeof *runs, ascending);
        const double median = (runs[(bench->runs - 1) / 2] + runs[bench->runs / 2]) / 2;
        ARRAY_PUSH(rows, Row, files, ((Contender *)bench->contenders->pdata[i])->name, median,
                   runs[0], runs[bench->runs - 1],
                   i ? median / g_array_index(rows, Row, first).median : 1);
    }
    return true;
}

bool cleanup_bench_run(const CleanupBench *bench, Format format, GError **error)
{
    g_autoptr(GArray) rows = ARRAY_NEW(Row);
    bool ok = true;
    ARRAY_EACH (const uint64_t, files, bench->file_counts)
        ok = ok && measure(bench, *files, rows, error);
    progress_erase();
    if (!ok)
        return false;
    Table *table =
        table_new(format, (const char *[]){"files", bench->heading, "median_ms", "min_ms", "max_ms",
                                           "ratio", "filesystem", NULL});
    ARRAY_EACH (const Row, row, rows) {
        table_integer(table, (int64_t)row->files);
        table_text(table, row->name);
        table_real(table, row->median, 3);
        table_real(table, row->least, 3);
        table_real(table, row->most, 3);
        table_real(table, row->ratio, 2);
        table_text(table, bench->filesystem);
    }
    table_end(table);
    return true;
}

static bool lacks_ext4_journal(Fd directory)
{
    struct stat status;
    if (fstat(directory, &status) != 0)
        return false;
    g_autofree char *link =
        g_strdup_printf("/sys/dev/block/%u:%u", major(status.st_dev), minor(status.st_dev));
    g_autofree char *device = path_resolve(link);
    g_autofree char *path = g_strdup_printf("/sys/fs/ext4%s/journal_task", strrchr(device, '/'));
    g_autofree char *task = NULL;
    return g_file_get_contents(path, &task, NULL, NULL) && g_str_has_prefix(task, "<none>");
}

char *filesystem_describe(const Scratch *scratch, const char **caveat)
{
    static const char *const in_memory[] = {"tmpfs", "ramfs", NULL};
    static const char *const unjournaled[] = {"ext2", "vfat", "exfat", NULL};
    g_auto(Mount) mount = mount_holding(scratch->path);
    const char *type = mount.type ?: "unknown";
    *caveat = NULL;
    if (g_strv_contains(in_memory, type))
        *caveat = "is in memory";
    else if (g_strv_contains(unjournaled, type) || lacks_ext4_journal(scratch->fd))
        *caveat = "has no journal";
    return g_strdup(type);
}
