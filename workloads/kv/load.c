#include "workloads/kv/load.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "util/file.h"
#include "util/hash.h"
#include "util/interrupt.h"

enum {
    CLIENT_STACK = 256 << 10,
    VALUE_OFFSETS = 1 << 16,
    LONGEST_NAP = 200 * G_TIME_SPAN_MILLISECOND
};

typedef struct {
    const KvLoadOptions *options;
    KvTarget *target;
    uint8_t *noise; /* every value is a slice of this */
    GRWLock gate;   /* holds the clients until the times below are set */
    int64_t start, ramp_end, end;
    Fd finished; /* readable once the last client has left, or one has met a fatal error */
    atomic_uint clients_started, clients_left;
    _Atomic uint64_t ramp_turns, turns, write_seq, errors;
    _Atomic(GError *) unreported;
    Histogram recent, all, reads, writes;
} Load;

typedef struct {
    uint64_t number;
    int64_t due;
    bool is_measured;
} Turn;

static double in_ms(GTimeSpan span)
{
    return (double)span / G_TIME_SPAN_MILLISECOND;
}

static double per_second(uint64_t count, GTimeSpan span)
{
    return span > 0 ? (double)count * G_TIME_SPAN_SECOND / (double)span : 0;
}

/* False if the load ends first. Naps, since thousands of waiters on one futex slow down others. */
static bool sleep_until(const Load *load, int64_t time)
{
    while (!load->target->stopped_at) {
        const GTimeSpan left = time - g_get_monotonic_time();
        if (left <= 0)
            break;
        g_usleep((gulong)MIN(left, LONGEST_NAP));
    }
    return !load->target->stopped_at;
}

/* Under a rate each turn has its time, however late its client is, so a stall counts against all
 * that it delays. The ramp has a timetable of its own and passes on no backlog. */
static bool take_turn(Load *load, Turn *turn)
{
    const KvLoadOptions *options = load->options;
    const int64_t now = g_get_monotonic_time();
    const double interval = options->max_rate ? G_TIME_SPAN_SECOND / options->max_rate : 0;
    if (now < load->ramp_end) {
        const uint64_t number = load->ramp_turns++;
        const int64_t due = interval ? load->start + (int64_t)((double)number * interval) : now;
        *turn = (Turn){number, due, false};
        if (due < load->ramp_end)
            return sleep_until(load, due);
    }
    const uint64_t number = load->turns++;
    const int64_t due = interval ? load->ramp_end + (int64_t)((double)number * interval) : now;
    *turn = (Turn){number, due, true};
    return (!options->max_ops || number < options->max_ops) && sleep_until(load, due) &&
           MAX(now, due) < load->end;
}

static KvRequest make_request(Load *load, unsigned client, const Turn *turn)
{
    const KvLoadOptions *options = load->options;
    const Hash dice = HASH_OF(options->seed, options->write_seq, turn->is_measured, turn->number);
    const uint64_t choice = (uint64_t)(dice >> 64), kind = (uint64_t)dice % 100;
    KvRequest request = {.client = client};
    uint64_t seq;
    if (kind < options->read_percent) {
        const uint64_t written = load->write_seq;
        seq = choice % MAX(written, 1);
    } else {
        seq = load->write_seq++;
        request.value = load->noise + (uint32_t)(dice >> 32) % VALUE_OFFSETS;
        request.length = options->min_block_bytes +
                         choice % (options->max_block_bytes - options->min_block_bytes + 1);
    }
    request.key = options->is_sequential ? (Key)seq : (Key)HASH_OF(options->seed, seq);
    return request;
}

static void trace(const KvRequest *request, GTimeSpan latency)
{
    const KvWaits *waits = &request->waits;
    g_autoptr(GString) parts = g_string_new(NULL);
    if (waits->server)
        g_string_printf(parts, "server %.1f ms", in_ms(waits->server));
    else
        g_string_printf(
            parts, "range latch %.1f ms (%s%s), WAL sync %.1f ms, segment switch %.1f ms",
            in_ms(waits->latch), waits->latch_holder ? "held by " : "",
            waits->latch_holder ?: "free", in_ms(waits->wal_sync), in_ms(waits->segment_switch));
    note("slow %s of key %" PRId64 " took %.1f ms: queue %.1f ms, %s, other %.1f ms",
         request->value ? "write" : "read", request->key, in_ms(latency), in_ms(waits->queue),
         parts->str,
         in_ms(latency - waits->queue - waits->latch - waits->wal_sync - waits->segment_switch -
               waits->server));
}

static void keep_error(Load *load, GError *error)
{
    GError *none = NULL;
    if (!atomic_compare_exchange_strong(&load->unreported, &none, error))
        g_error_free(error);
    if (!load->target->survives_errors)
        eventfd_write(load->finished, 1);
}

static void play_turn(Load *load, unsigned client, const Turn *turn)
{
    KvRequest request = make_request(load, client, turn);
    request.waits.queue = g_get_monotonic_time() - turn->due;
    GError *error = NULL;
    const bool ok = load->target->perform(load->target, &request, &error);
    const GTimeSpan latency = g_get_monotonic_time() - turn->due;
    if (ok)
        histogram_record(&load->recent, latency);
    else
        keep_error(load, error);
    if (!turn->is_measured)
        return;
    if (ok) {
        histogram_record(&load->all, latency);
        histogram_record(request.value ? &load->writes : &load->reads, latency);
    } else {
        load->errors++;
    }
    if (load->options->trace_threshold && latency > load->options->trace_threshold)
        trace(&request, latency);
}

static void *run_client(void *context)
{
    Load *load = context;
    const unsigned client = load->clients_started++;
    g_rw_lock_reader_lock(&load->gate);
    g_rw_lock_reader_unlock(&load->gate);
    sleep_until(load, load->start + load->options->ramp / load->options->concurrency * client);
    for (Turn turn; take_turn(load, &turn);)
        play_turn(load, client, &turn);
    if (--load->clients_left == 0)
        eventfd_write(load->finished, 1);
    return NULL;
}

/* False if the load is over sooner. */
static bool watch_until(const Load *load, int64_t time)
{
    struct pollfd events[] = {{load->finished, POLLIN}, {interrupt_fd(), POLLIN}};
    for (GTimeSpan left; (left = time - g_get_monotonic_time()) > 0;)
        if (poll(events, G_N_ELEMENTS(events), (int)in_ms(left) + 1) > 0)
            return g_get_monotonic_time() >= time;
    return true;
}

static void report_error(Load *load)
{
    g_autoptr(GError) error =
        load->target->survives_errors ? atomic_exchange(&load->unreported, NULL) : NULL;
    if (error)
        note("%s", error->message);
}

/* The ramp, or what follows it. False if the load is over sooner. */
static bool watch_phase(Load *load, int64_t from, int64_t to)
{
    uint64_t ops = 0;
    for (int64_t last = from, next; last < to; last = next) {
        next = MIN(last + G_TIME_SPAN_SECOND, to);
        if (!watch_until(load, next))
            return false;
        const Latencies recent = histogram_take(&load->recent);
        ops += recent.count;
        const KvProgress progress = {
            (double)(next - from) / G_TIME_SPAN_SECOND, from < load->ramp_end,        load->errors,
            per_second(recent.count, next - last),      per_second(ops, next - from), recent};
        report_error(load);
        if (load->options->each_second && !load->options->each_second(&progress))
            return false;
    }
    return true;
}

static bool start_clients(Load *load, GArray *threads, GError **error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLIENT_STACK);
    int refusal = 0;
    while (!refusal && threads->len < load->options->concurrency) {
        pthread_t thread;
        refusal = pthread_create(&thread, &attributes, run_client, load);
        if (!refusal)
            g_array_append_val(threads, thread);
    }
    pthread_attr_destroy(&attributes);
    if (refusal)
        error_set(error, refusal, "--concurrency: cannot start client %u", threads->len + 1);
    return !refusal;
}

static bool run_clients(Load *load, GError **error)
{
    const KvLoadOptions *options = load->options;
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(pthread_t));
    g_rw_lock_writer_lock(&load->gate);
    const bool has_started = start_clients(load, threads, error);
    load->start = g_get_monotonic_time();
    load->ramp_end = load->start + options->ramp;
    load->end = options->duration ? load->ramp_end + options->duration : INT64_MAX;
    load->target->stopped_at = has_started ? 0 : load->start;
    g_rw_lock_writer_unlock(&load->gate);
    if (has_started && watch_phase(load, load->start, load->ramp_end)) {
        if (load->target->end_ramp)
            load->target->end_ramp(load->target);
        watch_phase(load, load->ramp_end, load->end);
    }
    load->target->stopped_at = g_get_monotonic_time();
    for (guint i = 0; i < threads->len; i++)
        pthread_join(g_array_index(threads, pthread_t, i), NULL);
    report_error(load);
    if (has_started && load->unreported)
        g_propagate_error(error, load->unreported);
    return has_started && !load->unreported;
}

bool kv_load_run(const KvLoadOptions *options, KvTarget *target, KvFigures *figures, GError **error)
{
    g_auto(Fd) finished = eventfd(0, EFD_CLOEXEC);
    if (finished < 0)
        return fail_errno(error, "cannot start the load");
    const size_t words = (options->max_block_bytes + VALUE_OFFSETS) / sizeof(Hash) + 1;
    g_autofree Hash *noise = g_new(Hash, words);
    for (size_t i = 0; i < words; i++)
        noise[i] = HASH_OF(i, options->seed, 0);
    g_autofree Load *load = g_new(Load, 1);
    *load = (Load){options,
                   target,
                   (uint8_t *)noise,
                   .finished = finished,
                   .clients_left = (unsigned)options->concurrency,
                   .write_seq = options->write_seq};
    g_rw_lock_init(&load->gate);
    const bool ok = run_clients(load, error);
    g_rw_lock_clear(&load->gate);
    const GTimeSpan elapsed = MAX(target->stopped_at - load->ramp_end, 0);
    *figures = (KvFigures){.seconds = (double)elapsed / G_TIME_SPAN_SECOND,
                           .errors = load->errors,
                           .write_seq = load->write_seq,
                           .all = histogram_take(&load->all),
                           .reads = histogram_take(&load->reads),
                           .writes = histogram_take(&load->writes)};
    figures->ops_per_s = per_second(figures->all.count, elapsed);
    return ok;
}
