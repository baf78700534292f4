#include "fs/recorder/holds.h"

#include <signal.h>

#include "fs/process/status.h"
#include "util/text.h"

#define MILLISECONDS(count) ((count)*G_TIME_SPAN_MILLISECOND)

enum {
    EARLY_TURNS = 3, /* of each pattern; after those, its 4th, 8th, 16th and so on */
    LEAD_UP = 4,     /* so many operations before a sync belong to its pattern */
    FIRST_SYNC_HOLD = MILLISECONDS(25), /* until the clients' delay is known */
    LEAST_SYNC_HOLD = MILLISECONDS(5),
    LONGEST_SYNC_HOLD = MILLISECONDS(100),
    WRITE_HOLD = MILLISECONDS(2),
    NAME_HOLD = MILLISECONDS(50),
    /* A log's writer reaches a recycled segment only once it has filled the ones before. */
    SEGMENT_HOLD = MILLISECONDS(10 * 1000),
    SEGMENT_TURNS = 8,        /* for each thread: only some can be overtaken */
    STANDSTILL_WEIGHT = 10,   /* in the budget, of a hold that everybody has waited for */
    QUIET = MILLISECONDS(20), /* with no operation, the others may be waiting for it */
    SEGMENT_QUIET = MILLISECONDS(200),
    RECENT = MILLISECONDS(200),
};

typedef enum { FOR_FIRST_ACK, FOR_ACK, FOR_SYNC, FOR_NAME, FOR_SEGMENT, PURPOSES } Purpose;

static const GTimeSpan budgets[PURPOSES] = {[FOR_FIRST_ACK] = MILLISECONDS(500),
                                            [FOR_ACK] = MILLISECONDS(2000),
                                            [FOR_SYNC] = MILLISECONDS(200),
                                            [FOR_NAME] = MILLISECONDS(500),
                                            [FOR_SEGMENT] = MILLISECONDS(30 * 1000)};

typedef struct {
    Arrival *arrival;
    Purpose purpose;
    Ino ino;
    uint32_t pattern;
    int64_t since, until;
} Hold;

typedef struct {
    uint32_t pid;
    int64_t time;
} Sighting;

typedef struct {
    Sighting last, last_by_another;
} Activity;

struct Holds {
    const Tree *tree;
    GQueue held;
    GHashTable *turns;   /* by pattern and purpose */
    GHashTable *syncers; /* by pattern: the Activity of syncs */
    GHashTable *due;     /* by thread: the Hold for its next walk */
    GTimeSpan spent[PURPOSES];
    Activity activity;
    Sighting last_sync;
    uint32_t lead_up, lead_up_length; /* the kinds of the operations since then */
    uint32_t last_mute;               /* a thread that cannot have sent a reply */
    GTimeSpan ack_delay; /* from a sync to another thread's ack; 0 until there has been one */
    uint32_t bursts;     /* of operations, between quiet times */
};

Holds *holds_new(const Tree *tree)
{
    Holds *holds = g_new(Holds, 1);
    *holds = (Holds){.tree = tree,
                     .turns = g_hash_table_new(NULL, NULL),
                     .syncers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     .due = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return holds;
}

void holds_free(Holds *holds)
{
    g_assert(holds_are_empty(holds));
    g_hash_table_unref(holds->turns);
    g_hash_table_unref(holds->syncers);
    g_hash_table_unref(holds->due);
    g_free(holds);
}

/* Equal for files in one directory whose names differ only in numbers. */
static uint32_t pattern_of(const Holds *holds, Ino ino)
{
    const Edge *link = tree_link_of(holds->tree, ino);
    g_autofree char *folded = link ? text_fold_numbers(link->name) : NULL;
    return link ? (uint32_t)HASH_OF(link->ino, hash_text(folded)) : 0;
}

/* Counts one more of them, from 1. */
static guint count_turn(Holds *holds, Purpose purpose, uint32_t pattern, guint step)
{
    gpointer key = GSIZE_TO_POINTER((gsize)pattern * PURPOSES + purpose);
    const guint turn = GPOINTER_TO_UINT(g_hash_table_lookup(holds->turns, key)) + step;
    g_hash_table_insert(holds->turns, key, GUINT_TO_POINTER(turn));
    return turn;
}

static bool has_budget(const Holds *holds, Purpose purpose)
{
    return holds->spent[purpose] < budgets[purpose];
}

static bool is_its_turn(Holds *holds, Purpose purpose, uint32_t pattern)
{
    const guint turn = count_turn(holds, purpose, pattern, 1);
    return turn <= EARLY_TURNS || (turn & (turn - 1)) == 0;
}

static void note_activity(Activity *activity, uint32_t pid, int64_t now)
{
    if (pid != activity->last.pid)
        activity->last_by_another = activity->last;
    activity->last = (Sighting){.pid = pid, .time = now};
}

static bool is_another_at_work(const Activity *activity, uint32_t pid, int64_t now)
{
    if (!activity)
        return false;
    const Sighting *seen = activity->last.pid == pid ? &activity->last_by_another : &activity->last;
    return seen->pid && now - seen->time < RECENT &&
           (kill((pid_t)seen->pid, 0) == 0 || errno == EPERM);
}

static void observe_name(Holds *holds, const Op *op, int64_t now)
{
    if (!is_another_at_work(&holds->activity, op->pid, now))
        return;
    Hold hold = {.purpose = FOR_SEGMENT, .ino = op->ino, .pattern = pattern_of(holds, op->ino)};
    const bool joins_a_log =
        op->new_name &&
        is_another_at_work(g_hash_table_lookup(holds->syncers, GUINT_TO_POINTER(hold.pattern)),
                           op->pid, now);
    if (!joins_a_log || !has_budget(holds, FOR_SEGMENT) ||
        count_turn(holds, FOR_SEGMENT, hold.pattern, 0) ||
        count_turn(holds, FOR_SEGMENT, hold.pattern + op->pid, 1) > SEGMENT_TURNS) {
        hold.purpose = FOR_NAME;
        if (!has_budget(holds, FOR_NAME) || !is_its_turn(holds, FOR_NAME, hold.pattern + op->kind))
            return;
    }
    g_hash_table_insert(holds->due, GUINT_TO_POINTER(op->pid), g_memdup2(&hold, sizeof hold));
}

static void observe_sync(Holds *holds, const Op *op, int64_t now)
{
    holds->last_sync = holds->activity.last;
    holds->lead_up = holds->lead_up_length = 0;
    g_hash_table_remove(holds->due, GUINT_TO_POINTER(op->pid));
    gpointer pattern = GUINT_TO_POINTER(pattern_of(holds, op->ino));
    if (!g_hash_table_contains(holds->syncers, pattern))
        g_hash_table_insert(holds->syncers, pattern, g_new0(Activity, 1));
    note_activity(g_hash_table_lookup(holds->syncers, pattern), op->pid, now);
    for (const GList *each = holds->held.head; each; each = each->next) {
        Hold *hold = each->data;
        if (hold->purpose < FOR_NAME || hold->ino != op->ino)
            continue;
        /* Somebody relies on the name now, and needs only a moment more to say so. */
        hold->until = MIN(hold->until, now + QUIET);
        count_turn(holds, FOR_SEGMENT, hold->pattern, 1); /* and once is enough */
    }
}

bool holds_observe(Holds *holds, const Op *op)
{
    const int64_t now = g_get_monotonic_time();
    note_activity(&holds->activity, op->pid, now);
    if (op->kind != OP_ACK && holds->lead_up_length++ < LEAD_UP)
        holds->lead_up = holds->lead_up << OP_KIND_BITS | op->kind;
    if (op_is_sync(op)) {
        observe_sync(holds, op, now);
    } else if (op_is_name(op) && (op_makes_inode(op) || op_has_new_name(op))) {
        observe_name(holds, op, now);
    } else if (op->kind == OP_ACK && holds->last_sync.pid && holds->last_sync.pid != op->pid) {
        holds->ack_delay =
            MAX(MIN(now - holds->last_sync.time, LONGEST_SYNC_HOLD) + 1, holds->ack_delay * 3 / 4);
        holds->last_sync.pid = 0;
    }
    return op_is_name(op) && g_hash_table_contains(holds->due, GUINT_TO_POINTER(op->pid));
}

static bool keep(Holds *holds, const Arrival *arrival, Hold hold, GTimeSpan span)
{
    hold.arrival = arrival_keep(arrival);
    hold.since = g_get_monotonic_time();
    hold.until = hold.since + span;
    g_queue_push_tail(&holds->held, g_memdup2(&hold, sizeof hold));
    return true;
}

/* A server may reply early to only some requests, so each of its syncs is held for as long as half
 * of the budget lasts. */
static bool is_early_in_a_server(Holds *holds, uint32_t pid)
{
    if (holds->spent[FOR_ACK] >= budgets[FOR_ACK] / 2 || pid == holds->last_mute)
        return false;
    if (proc_can_talk(pid))
        return true;
    holds->last_mute = pid;
    return false;
}

static bool take_sync(Holds *holds, const Arrival *arrival)
{
    const Purpose purpose = holds->ack_delay ? FOR_ACK : FOR_FIRST_ACK;
    if (!has_budget(holds, purpose) || arrival->ino == INO_ACKS)
        return false;
    const uint32_t pattern = pattern_of(holds, arrival->ino);
    if (purpose == FOR_ACK)
        return (is_its_turn(holds, purpose, pattern + holds->lead_up) ||
                is_early_in_a_server(holds, arrival->pid)) &&
               keep(holds, arrival, (Hold){.purpose = purpose},
                    CLAMP(2 * holds->ack_delay, LEAST_SYNC_HOLD, LONGEST_SYNC_HOLD));
    /* A server syncs as it starts, and then falls quiet until its first client comes. */
    return count_turn(holds, purpose, pattern + holds->bursts, 1) == 1 &&
           proc_can_talk(arrival->pid) &&
           keep(holds, arrival, (Hold){.purpose = purpose}, FIRST_SYNC_HOLD);
}

static bool take_direct_write(Holds *holds, const Arrival *arrival)
{
    bool follows_one = false; /* the pieces of a write stay in order */
    for (const GList *each = holds->held.head; each; each = each->next)
        follows_one |= ((const Hold *)each->data)->purpose == FOR_SYNC &&
                       ((const Hold *)each->data)->arrival->pid == arrival->pid;
    if (follows_one)
        return keep(holds, arrival, (Hold){.purpose = FOR_SYNC}, WRITE_HOLD);
    return has_budget(holds, FOR_SYNC) &&
           is_its_turn(holds, FOR_SYNC, pattern_of(holds, arrival->ino)) &&
           keep(holds, arrival, (Hold){.purpose = FOR_SYNC}, WRITE_HOLD);
}

static bool take_walk(Holds *holds, const Arrival *arrival)
{
    g_autofree Hold *due = NULL;
    g_hash_table_steal_extended(holds->due, GUINT_TO_POINTER(arrival->pid), NULL, (gpointer *)&due);
    return due &&
           keep(holds, arrival, *due, due->purpose == FOR_SEGMENT ? SEGMENT_HOLD : NAME_HOLD);
}

bool holds_take(Holds *holds, const Arrival *arrival)
{
    if (!holds->ack_delay && arrival->kind == ARRIVAL_CHANGE &&
        g_get_monotonic_time() - holds->activity.last.time > QUIET)
        holds->bursts++;
    /* The sync of a file has a lock that the others would need. */
    const Inode *synced =
        arrival->kind == ARRIVAL_SYNC ? tree_inode(holds->tree, arrival->ino) : NULL;
    if (synced)
        return (S_ISDIR(synced->mode) && take_walk(holds, arrival)) || take_sync(holds, arrival);
    if (arrival->kind == ARRIVAL_DIRECT_WRITE)
        return take_direct_write(holds, arrival);
    return arrival->kind == ARRIVAL_WALK && take_walk(holds, arrival);
}

static bool is_over(const Holds *holds, const Hold *hold, int64_t now)
{
    const GTimeSpan quiet = now - MAX(hold->since, holds->activity.last.time);
    return now >= hold->until || (hold->purpose == FOR_NAME && quiet > QUIET) ||
           (hold->purpose == FOR_SEGMENT && quiet > SEGMENT_QUIET);
}

Arrival *holds_release(Holds *holds, bool all)
{
    for (GList *each = holds->held.head; each; each = each->next) {
        const int64_t now = g_get_monotonic_time();
        if (!all && !is_over(holds, each->data, now))
            continue;
        g_autofree Hold *hold = each->data;
        g_queue_delete_link(&holds->held, each);
        const bool stood_still = hold->purpose == FOR_SEGMENT && now < hold->until;
        if (stood_still)
            count_turn(holds, FOR_SEGMENT, hold->pattern + hold->arrival->pid, SEGMENT_TURNS / 2);
        holds->spent[hold->purpose] +=
            stood_still ? now - hold->since + STANDSTILL_WEIGHT * SEGMENT_QUIET : now - hold->since;
        return hold->arrival;
    }
    return NULL;
}

bool holds_are_empty(const Holds *holds)
{
    return holds->held.length == 0;
}
