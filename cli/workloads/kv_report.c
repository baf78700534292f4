#include "cli/workloads/kv_report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "util/text.h"

enum { SIGNIFICANT_DIGITS = 9 };

bool kv_print_progress(const KvProgress *progress)
{
    if (progress->seconds <= 1)
        puts("_elapsed___errors__ops/sec(inst)___ops/sec(cum)__p50(ms)__p95(ms)__p99(ms)_pMax(ms)");
    const Latencies *recent = &progress->recent;
    printf("%7.1fs %8" PRIu64 " %14.1f %14.1f %8.1f %8.1f %8.1f %8.1f%s\n", progress->seconds,
           progress->errors, progress->recent_ops_per_s, progress->ops_per_s, recent->p50_ms,
           recent->p95_ms, recent->p99_ms, recent->max_ms, progress->is_ramping ? " ramp" : "");
    return fflush(stdout) == 0;
}

static double rewriting_s(const KvStoreFigures *store)
{
    return (double)store->rewriting_time / G_TIME_SPAN_SECOND;
}

static double longest_hold_ms(const KvStoreFigures *store)
{
    return (double)store->longest_hold / G_TIME_SPAN_MILLISECOND;
}

static void print_store(const KvStoreFigures *store)
{
    printf("ranges: count %" PRIu64 ", max %" PRIu64 ", avg %" PRIu64 ", min %" PRIu64 " bytes\n",
           store->ranges, store->max_bytes, store->avg_bytes, store->min_bytes);
    printf("background: %" PRIu64 " checkpoint%s; %" PRIu64 " split%s and %" PRIu64
           " merge%s in %.1f s, holding a latch for at most %.1f ms\n",
           store->checkpoints, plural(store->checkpoints), store->splits, plural(store->splits),
           store->merges, plural(store->merges), rewriting_s(store), longest_hold_ms(store));
}

static void print_kind(const char *name, const Latencies *kind)
{
    if (kind->count)
        printf("%s: %" PRIu64 ", p50 %.1f ms, p99 %.1f ms, max %.1f ms\n", name, kind->count,
               kind->p50_ms, kind->p99_ms, kind->max_ms);
}

static void print_text(const KvFigures *figures, const KvStoreFigures *store, const char *write_seq)
{
    printf("\nTo go on from these keys: --write-seq=%s\n", write_seq);
    if (store)
        print_store(store);
    print_kind("reads", &figures->reads);
    print_kind("writes", &figures->writes);
    const Latencies *all = &figures->all;
    puts("\n_elapsed___errors_____ops(total)___ops/sec(cum)__avg(ms)__p50(ms)__p95(ms)__p99(ms)"
         "_pMax(ms)__result");
    printf("%7.1fs %8" PRIu64 " %14" PRIu64 " %14.1f %8.1f %8.1f %8.1f %8.1f %8.1f\n",
           figures->seconds, figures->errors, all->count, figures->ops_per_s, all->avg_ms,
           all->p50_ms, all->p95_ms, all->p99_ms, all->max_ms);
}

static json_t *describe_latencies(const Latencies *latencies)
{
    return json_pack("{s:I, s:f, s:f, s:f, s:f, s:f}", "ops", (json_int_t)latencies->count,
                     "avg_ms", latencies->avg_ms, "p50_ms", latencies->p50_ms, "p95_ms",
                     latencies->p95_ms, "p99_ms", latencies->p99_ms, "max_ms", latencies->max_ms);
}

static json_t *describe_store(const KvStoreFigures *store)
{
    if (!store)
        return json_pack("{s:n, s:n, s:n}", "splits", "merges", "ranges");
    return json_pack("{s:I, s:I, s:{s:I, s:I, s:I, s:I}, s:I, s:f, s:f}", "splits",
                     (json_int_t)store->splits, "merges", (json_int_t)store->merges, "ranges",
                     "count", (json_int_t)store->ranges, "max", (json_int_t)store->max_bytes, "avg",
                     (json_int_t)store->avg_bytes, "min", (json_int_t)store->min_bytes,
                     "checkpoints", (json_int_t)store->checkpoints, "rewriting_s",
                     rewriting_s(store), "longest_hold_ms", longest_hold_ms(store));
}

/* An inner object's members become columns such as ranges_count. */
static void flatten(json_t *object, const char *prefix, GPtrArray *names, GPtrArray *values)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        g_autofree char *name =
            g_strconcat(prefix, *prefix ? "_" : "", json_object_iter_key(at), NULL);
        if (json_is_object(value)) {
            flatten(value, name, names, values);
        } else {
            g_ptr_array_add(names, g_steal_pointer(&name));
            g_ptr_array_add(values, value);
        }
    }
}

static void print_csv(json_t *object)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free), values = g_ptr_array_new();
    flatten(object, "", names, values);
    g_ptr_array_add(names, NULL);
    Table *table = table_new(FORMAT_CSV, (const char *const *)names->pdata);
    for (guint i = 0; i < values->len; i++) {
        const json_t *value = values->pdata[i];
        if (json_is_number(value))
            table_real(table, json_number_value(value), json_is_real(value) ? 3 : 0);
        else
            table_text(table, json_string_value(value));
    }
    table_end(table);
}

/* Takes over `object`. */
static void print_object(json_t *object, Format format)
{
    if (format == FORMAT_CSV) {
        print_csv(object);
    } else {
        json_dumpf(object, stdout, JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
        putchar('\n');
    }
    json_decref(object);
}

/* Takes over `members`. */
static void add_members(json_t *object, json_t *members)
{
    json_object_update(object, members);
    json_decref(members);
}

void kv_print_summary(const KvLoadOptions *options, const KvFigures *figures,
                      const KvStoreFigures *store, Format format)
{
    g_autofree char *write_seq =
        g_strdup_printf("%c%" PRIu64, options->is_sequential ? 'S' : 'R', figures->write_seq);
    if (format == FORMAT_TABLE) {
        print_text(figures, store, write_seq);
        return;
    }
    json_t *summary = json_pack("{s:f, s:I, s:f}", "elapsed_s", figures->seconds, "errors",
                                (json_int_t)figures->errors, "ops_per_s", figures->ops_per_s);
    add_members(summary, describe_latencies(&figures->all));
    add_members(summary, describe_store(store));
    json_object_set_new(summary, "reads", describe_latencies(&figures->reads));
    json_object_set_new(summary, "writes", describe_latencies(&figures->writes));
    json_object_set_new(summary, "write_seq", json_string(write_seq));
    print_object(summary, format);
}

void kv_print_verdict(const KvVerdict *verdict, Format format)
{
    g_autofree char *breach =
        verdict->breach ? text_escape(verdict->breach, -1, ESCAPE_KEEP_LINES) : NULL;
    if (format != FORMAT_TABLE)
        print_object(json_pack("{s:s, s:s?, s:I, s:I, s:I}", "verdict", breach ? "fail" : "pass",
                               "breach", breach, "acknowledged", (json_int_t)verdict->acknowledged,
                               "keys", (json_int_t)verdict->keys, "ranges",
                               (json_int_t)verdict->ranges),
                     format);
    else if (breach)
        puts(breach);
    else
        printf("ok: %" PRIu64 " acknowledged write%s readable; %" PRIu64 " key%s in %" PRIu64
               " range%s with no gap or overlap\n",
               verdict->acknowledged, plural(verdict->acknowledged), verdict->keys,
               plural(verdict->keys), verdict->ranges, plural(verdict->ranges));
}
