/* Requests pass in batches. For each, the maps that have changed are read, the agent writes back
 * the mapped files, and the writes that this brings are served. */
#include "fs/recorder/gate.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "fs/recorder/agent.h"
#include "util/array.h"

enum {
    /* A request holds locks in the kernel, and the steps above might be waiting for one of them. */
    DEADLINE = 2 * G_TIME_SPAN_SECOND,
    FIRST_DEADLINE = 30 * G_TIME_SPAN_SECOND, /* while the agent starts */
    TRUNCATE_DEADLINE = 50 * G_TIME_SPAN_MILLISECOND,
    GLANCE_INTERVAL = G_TIME_SPAN_MILLISECOND,
    /* Beside a sheltered canary the kernel cannot clean mapped pages, and would in the end stop
       their writer. */
    IDLE_FLUSH = 100 * G_TIME_SPAN_MILLISECOND,
    BLIND_FLUSH = G_TIME_SPAN_SECOND,
    MAX_ORDERS = 64, /* the agent's socket holds only so many */
};

typedef enum {
    STAGE_IDLE,
    STAGE_SCANNING,
    STAGE_SCANNED,
    STAGE_FLUSHING,
    STAGE_SETTLING,
    STAGE_DRAINING
} Stage;

/* A request, or for NULL a sync of the volume. */
typedef struct {
    Arrival *arrival;
    Ino volume;
    int64_t deadline;
    bool is_truncate; /* of a mapped file, whose writeback has to wait for it */
} Waiter;

struct Gate {
    GateOwner owner;
    Stage stage;
    GQueue batch, next; /* of Waiter */
    Agent agent;
    GHashTable *dirtiable, *opened; /* inodes that the agent should have open, and has */
    GThreadPool *scanner;
    Fd events, scanned;
    Canary canary;
    FlushFlags flush; /* of this batch */
    int64_t settling_time, settled;
    bool is_starting; /* the agent has yet to open the canaries, for which it needs their
                         directories */
    bool is_open;
    int64_t last_glance, last_batch, last_blind_flush;
};

static void adopt_agent(Gate *gate, Agent agent)
{
    gate->agent = agent;
    if (gate->is_open)
        agent_dismiss(&gate->agent);
    else
        epoll_ctl(gate->events, EPOLL_CTL_ADD, agent.socket,
                  &(struct epoll_event){.events = EPOLLIN});
}

static void take_dirtiable(Gate *gate)
{
    GHashTable *dirtiable = mappings_take_dirtiable(gate->owner.mappings);
    if (dirtiable) {
        g_hash_table_unref(gate->dirtiable);
        gate->dirtiable = dirtiable;
    }
}

static bool lacks_agent(const Gate *gate)
{
    return !gate->agent.pid && g_hash_table_size(gate->dirtiable);
}

static void scan(void *context, void *unused)
{
    Gate *gate = context;
    GMutex *mutex = &gate->owner.backend->mutex;
    mappings_scan(gate->owner.mappings, mutex);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(mutex);
    take_dirtiable(gate);
    if (lacks_agent(gate)) {
        Agent agent;
        g_mutex_unlock(mutex);
        agent_start(&agent, gate->owner.volumes, false);
        g_mutex_lock(mutex);
        adopt_agent(gate, agent);
    }
    gate->stage = STAGE_SCANNED;
    eventfd_write(gate->scanned, 1);
}

Gate *gate_new(GateOwner owner)
{
    Gate *gate = g_new(Gate, 1);
    *gate = (Gate){.owner = owner,
                   .agent.socket = -1,
                   .dirtiable = g_hash_table_new(NULL, NULL),
                   .opened = g_hash_table_new(NULL, NULL),
                   .scanner = g_thread_pool_new(scan, NULL, 1, false, NULL),
                   .events = epoll_create1(EPOLL_CLOEXEC),
                   .scanned = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    epoll_ctl(gate->events, EPOLL_CTL_ADD, gate->scanned, &(struct epoll_event){.events = EPOLLIN});
    return gate;
}

void gate_start_canary(Gate *gate)
{
    Agent agent;
    agent_start(&agent, gate->owner.volumes, true);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&gate->owner.backend->mutex);
    adopt_agent(gate, agent);
    gate->canary = canary_new(gate->owner.volumes->len);
    gate->is_starting = agent.pid > 0;
}

static void pass(Gate *gate, Waiter *waiter)
{
    if (waiter->arrival)
        arrival_handle(waiter->arrival);
    else if (canary_is_credible(&gate->canary, g_get_monotonic_time()))
        gate->owner.synced(gate->owner.context, waiter->volume);
    else
        gate->owner.missed(
            gate->owner.context,
            "memory was so full of dirty pages that a sync or syncfs could not be told from the "
            "kernel's own writeback, and may be missing; `record` has no such limit");
    g_free(waiter);
}

static void pass_all(Gate *gate, GQueue *waiters)
{
    for (Waiter *waiter; (waiter = g_queue_pop_head(waiters));)
        pass(gate, waiter);
}

void gate_open(Gate *gate)
{
    gate->is_open = true;
    agent_dismiss(&gate->agent);
    pass_all(gate, &gate->batch);
    pass_all(gate, &gate->next);
}

void gate_wait(Gate *gate)
{
    g_assert(gate->is_open);
    if (!gate->scanner)
        return;
    g_thread_pool_free(g_steal_pointer(&gate->scanner), false, true);
    agent_wait(&gate->agent);
}

void gate_free(Gate *gate)
{
    g_assert(!gate->scanner && !gate->batch.length && !gate->next.length);
    g_hash_table_unref(gate->dirtiable);
    g_hash_table_unref(gate->opened);
    fd_close(&gate->events);
    fd_close(&gate->scanned);
    g_free(gate);
}

static void enqueue(Gate *gate, Waiter waiter)
{
    waiter.is_truncate =
        waiter.arrival && waiter.arrival->kind == ARRIVAL_TRUNCATE &&
        g_hash_table_contains(gate->dirtiable, GUINT_TO_POINTER(waiter.arrival->ino));
    waiter.deadline =
        g_get_monotonic_time() +
        (waiter.is_truncate ? TRUNCATE_DEADLINE : (gate->is_starting ? FIRST_DEADLINE : DEADLINE));
    g_queue_push_tail(&gate->next, g_memdup2(&waiter, sizeof waiter));
}

static bool is_scan_due(Gate *gate, const Arrival *arrival)
{
    const int64_t now = g_get_monotonic_time();
    const bool is_ack = arrival->kind == ARRIVAL_ACK;
    const bool is_due = arrival->pid && mappings_glance_at(gate->owner.mappings, arrival->pid);
    if (!is_ack && now - gate->last_glance < GLANCE_INTERVAL)
        return is_due;
    gate->last_glance = now;
    return mappings_glance_at_all(gate->owner.mappings, is_ack);
}

bool gate_take(Gate *gate, const Arrival *arrival)
{
    if (arrival->kind == ARRIVAL_WRITEBACK)
        gate->canary.written_back += arrival->size;
    const bool walks_freely =
        arrival->kind == ARRIVAL_WALK &&
        (!gate->is_starting || getpgid((pid_t)arrival->pid) == gate->agent.pid);
    if (gate->is_open || arrival->kind == ARRIVAL_OTHER || walks_freely ||
        arrival->kind == ARRIVAL_WRITEBACK)
        return false;
    take_dirtiable(gate);
    /* The canary of another volume may have been written first, and not be read yet. */
    const bool may_overtake = gate->canary.kind && gate->owner.volumes->len > 1;
    if (!is_scan_due(gate, arrival) && !g_hash_table_size(gate->dirtiable) && !gate->canary.clean &&
        !may_overtake && gate->stage == STAGE_IDLE && !gate->next.length)
        return false;
    enqueue(gate, (Waiter){.arrival = arrival_keep(arrival)});
    return true;
}

void gate_canary_written(Gate *gate, guint volume)
{
    if (!gate->is_open && gate->canary.kind && canary_note_write(&gate->canary, volume))
        enqueue(gate, (Waiter){.volume = g_array_index(gate->owner.volumes, Mounted, volume).root});
}

static bool open_in_agent(const Gate *gate, Ino ino)
{
    const Tree *tree = &gate->owner.backend->tree;
    g_autofree char *path = tree_path(tree, ino);
    for (guint i = 0; path && i < gate->owner.volumes->len; i++) {
        const Ino root = g_array_index(gate->owner.volumes, Mounted, i).root;
        if (root == tree_inode(tree, ino)->volume)
            agent_open(&gate->agent, ino, i,
                       path + (root == INO_ROOT ? 0 : strlen(tree_link_of(tree, root)->name) + 1));
    }
    return path != NULL;
}

/* False if there were too many orders for one round. */
static bool update_agent(Gate *gate)
{
    GHashTableIter each;
    gpointer ino;
    unsigned orders = 0;
    for (g_hash_table_iter_init(&each, gate->opened);
         orders < MAX_ORDERS && g_hash_table_iter_next(&each, &ino, NULL);)
        if (!g_hash_table_contains(gate->dirtiable, ino)) {
            agent_close(&gate->agent, GPOINTER_TO_UINT(ino));
            g_hash_table_iter_remove(&each);
            orders++;
        }
    for (g_hash_table_iter_init(&each, gate->dirtiable);
         orders < MAX_ORDERS && g_hash_table_iter_next(&each, &ino, NULL);)
        if (!g_hash_table_contains(gate->opened, ino) &&
            open_in_agent(gate, GPOINTER_TO_UINT(ino))) {
            g_hash_table_add(gate->opened, ino);
            orders++;
        }
    return orders < MAX_ORDERS;
}

static void put_off_batch(Gate *gate)
{
    while (gate->batch.length)
        g_queue_push_head(&gate->next, g_queue_pop_tail(&gate->batch));
}

/* The agent cannot open a file that has no name, whose pages matter from the moment that it gets
 * one. */
static bool links_unopened(const Gate *gate)
{
    for (const GList *each = gate->batch.head; each; each = each->next) {
        const Arrival *arrival = ((const Waiter *)each->data)->arrival;
        if (arrival && arrival->kind == ARRIVAL_LINK &&
            g_hash_table_contains(gate->dirtiable, GUINT_TO_POINTER(arrival->ino)) &&
            !g_hash_table_contains(gate->opened, GUINT_TO_POINTER(arrival->ino)))
            return true;
    }
    return false;
}

static Stage begin_flush(Gate *gate)
{
    if (gate->agent.socket < 0) {
        if (g_hash_table_size(gate->dirtiable) || gate->canary.kind)
            gate->owner.missed(gate->owner.context,
                               "powercut's helper had gone, so stores through mmap, or a sync, may "
                               "be recorded late or not at all");
        gate->canary = (Canary){0};
        gate->flush = 0;
        return STAGE_DRAINING;
    }
    const bool is_complete = update_agent(gate);
    if (is_complete && links_unopened(gate))
        gate->flush |= FLUSH_EVERYTHING | FLUSH_ARMS;
    if (!g_hash_table_size(gate->opened) && !gate->flush && is_complete)
        return STAGE_DRAINING;
    if (!is_complete) /* what is not open yet gets another round */
        put_off_batch(gate);
    if (gate->flush & FLUSH_EVERYTHING)
        canary_begin_renewal(&gate->canary, g_get_monotonic_time());
    gate->settling_time =
        gate->flush & FLUSH_ARMS
            ? canary_begin_arming(&gate->canary, g_hash_table_size(gate->dirtiable))
            : 0;
    agent_flush(&gate->agent, gate->flush);
    return STAGE_FLUSHING;
}

static bool is_blind_flush_due(Gate *gate, int64_t now)
{
    if (gate->canary.kind != CANARY_SHELTERED ||
        now - MAX(gate->last_blind_flush, gate->last_glance) < BLIND_FLUSH ||
        !mappings_have_blind_spot(gate->owner.mappings))
        return false;
    gate->last_blind_flush = now;
    return true;
}

static gint compare_to_request(gconstpointer waiter, gconstpointer unused)
{
    return ((const Waiter *)waiter)->arrival ? 0 : 1;
}

static Stage begin_batch(Gate *gate, int64_t now)
{
    const bool is_idle = gate->canary.kind && !gate->next.length &&
                         now - MAX(gate->last_batch, gate->last_glance) >= IDLE_FLUSH;
    const bool renews =
        canary_needs_renewal(&gate->canary, now) || (is_idle && is_blind_flush_due(gate, now));
    if (!gate->next.length && !is_idle && !renews && !gate->canary.settling)
        return STAGE_IDLE;
    /* A syncfs ends by waking the flusher once more. So a canary stays clean until it is needed. */
    const bool needs_canary = !gate->next.length ||
                              g_queue_find_custom(&gate->next, NULL, compare_to_request) ||
                              g_hash_table_size(gate->dirtiable);
    gate->flush = renews ? FLUSH_EVERYTHING | FLUSH_ARMS
                         : (gate->canary.clean && needs_canary ? FLUSH_ARMS : 0);
    gate->batch = gate->next;
    g_queue_init(&gate->next);
    gate->last_batch = now;
    const bool is_due = is_idle ? mappings_glance_at_all(gate->owner.mappings, true)
                                : mappings_need_scan(gate->owner.mappings);
    if (!is_due && !lacks_agent(gate))
        return begin_flush(gate);
    g_thread_pool_push(gate->scanner, gate, NULL);
    return STAGE_SCANNING;
}

static Stage await_flush(Gate *gate, int64_t now)
{
    AgentReport report = {.canary_kind = CANARY_NONE};
    const AgentAnswer answer = agent_poll(&gate->agent, &report);
    if (answer == AGENT_BUSY)
        return STAGE_FLUSHING;
    gate->is_starting = false;
    if (report.has_failed_to_open)
        gate->owner.missed(
            gate->owner.context,
            "powercut could not open a mapped file, so stores to it may be recorded late");
    if (gate->canary.kind && !report.canary_kind) {
        gate->canary = (Canary){0};
        gate->owner.missed(
            gate->owner.context,
            "sync and syncfs could not be seen, so use `record` if the program relies on them");
    }
    gate->canary.kind = report.canary_kind;
    if (answer == AGENT_GONE)
        agent_dismiss(&gate->agent);
    gate->settled = now + gate->settling_time;
    return gate->settling_time ? STAGE_SETTLING : STAGE_DRAINING;
}

static void pass_overdue(Gate *gate, GQueue *waiters, int64_t now)
{
    for (GList *each = waiters->head, *next; each; each = next) {
        Waiter *waiter = each->data;
        next = each->next;
        if (now < waiter->deadline)
            continue;
        g_queue_delete_link(waiters, each);
        if (waiter->arrival && !waiter->is_truncate &&
            (gate->flush || g_hash_table_size(gate->dirtiable)))
            gate->owner.missed(gate->owner.context,
                               "an operation could not wait any longer, so a store through mmap or "
                               "a sync before it may come after it");
        pass(gate, waiter);
    }
}

void gate_advance(Gate *gate, bool is_drained)
{
    eventfd_t count;
    if (gate->stage == STAGE_SCANNED)
        eventfd_read(gate->scanned, &count);
    if (gate->is_open) {
        gate->stage = gate->stage == STAGE_SCANNING ? STAGE_SCANNING : STAGE_IDLE;
        return;
    }
    if (gate->stage == STAGE_IDLE && !gate->next.length && !gate->canary.kind)
        return;
    const int64_t now = g_get_monotonic_time();
    if (gate->stage == STAGE_DRAINING && is_drained) {
        if (gate->flush & FLUSH_ARMS && !canary_end_arming(&gate->canary))
            put_off_batch(gate);
        pass_all(gate, &gate->batch);
        gate->canary.written_back = 0;
        gate->stage = STAGE_IDLE;
    }
    if (gate->stage == STAGE_IDLE)
        gate->stage = begin_batch(gate, now);
    else if (gate->stage == STAGE_SCANNED)
        gate->stage = begin_flush(gate);
    else if (gate->stage == STAGE_FLUSHING)
        gate->stage = await_flush(gate, now);
    else if (gate->stage == STAGE_SETTLING && now >= gate->settled)
        gate->stage = STAGE_DRAINING;
    pass_overdue(gate, &gate->batch, now);
    pass_overdue(gate, &gate->next, now);
}

int gate_patience(const Gate *gate)
{
    if (gate->is_open)
        return -1;
    if (gate->stage == STAGE_DRAINING ||
        (gate->stage == STAGE_IDLE && (gate->next.length || gate->canary.settling)))
        return 0;
    if (gate->stage == STAGE_SETTLING)
        return 1;
    if (gate->stage != STAGE_IDLE)
        return TRUNCATE_DEADLINE / G_TIME_SPAN_MILLISECOND;
    return gate->canary.kind ? CANARY_TICK_MS : -1;
}

Fd gate_fd(const Gate *gate)
{
    /* An agent that has died would be readable for ever. */
    return gate->stage == STAGE_IDLE ? -1 : gate->events;
}
