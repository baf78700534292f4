/* A sync logs its inode and the directories above it. It also logs whatever shares a name operation
 * with something that is logged, to keep the log consistent. From then on, operations on a logged
 * inode or in a logged directory are added to the log as they happen, and any sync, even of a file
 * elsewhere, writes it out. */
#include "crashgen/model/sync_log.h"

#include "util/array.h"

typedef struct {
    const Effects *effects;
    Seq *reach;
    bool *is_logged;  /* by inode */
    GArray **waiting; /* by inode: the Seqs of the operations on it, or in it, not yet reached */
    GArray *newly_logged;
} Log;

static void log_inode(Log *log, Ino ino)
{
    if (ino && !log->is_logged[ino]) {
        log->is_logged[ino] = true;
        g_array_append_val(log->newly_logged, ino);
    }
}

static void reach_op(Log *log, Seq seq, Seq now)
{
    const Op *op = trace_op(log->effects->trace, seq);
    EFFECTS_OF_OP (id, log->effects, seq)
        log->reach[id] = MIN(log->reach[id], now);
    if (op_is_name(op)) {
        const Ino involved[] = {op->ino, op->replaced, op->dir,
                                op->new_name ? op->new_dir : INO_NONE};
        for (size_t i = 0; i < G_N_ELEMENTS(involved); i++)
            log_inode(log, involved[i]);
    }
}

static void spread(Log *log, Seq now)
{
    while (log->newly_logged->len) {
        const Ino ino = ARRAY_LAST(log->newly_logged, Ino);
        g_array_set_size(log->newly_logged, log->newly_logged->len - 1);
        g_autoptr(GArray) ops = g_steal_pointer(&log->waiting[ino]);
        if (ops)
            ARRAY_EACH (const Seq, seq, ops)
                reach_op(log, *seq, now);
    }
}

static void wait_on(Log *log, Ino ino, Seq seq)
{
    if (log->is_logged[ino]) {
        reach_op(log, seq, seq);
        return;
    }
    log->waiting[ino] = log->waiting[ino] ?: ARRAY_NEW(Seq);
    g_array_append_val(log->waiting[ino], seq);
}

Seq *sync_log_reach(const Effects *effects)
{
    const Trace *trace = effects->trace;
    g_autofree bool *is_logged = g_new0(bool, trace->last_ino + 1);
    g_autofree GArray **waiting = g_new0(GArray *, trace->last_ino + 1);
    g_autoptr(GArray) newly_logged = ARRAY_NEW(Ino);
    Log log = {.effects = effects,
               .reach = g_new(Seq, effects_count(effects) + 1),
               .is_logged = is_logged,
               .waiting = waiting,
               .newly_logged = newly_logged};
    for (EffectId id = 0; id < effects_count(effects); id++)
        log.reach[id] = SEQ_NEVER;
    for (Seq seq = 1; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        if (op_is_sync(op) && !op_syncs_all(op))
            log_inode(&log, op->ino);
        else if (!op_is_sync(op))
            wait_on(&log, op->ino, seq);
        if (op_is_name(op))
            wait_on(&log, op->dir, seq);
        if (op_has_new_name(op))
            wait_on(&log, op->new_dir, seq);
        if (op->replaced)
            wait_on(&log, op->replaced, seq);
        spread(&log, seq);
    }
    for (Ino ino = 0; ino <= trace->last_ino; ino++)
        g_clear_pointer(&waiting[ino], g_array_unref);
    return log.reach;
}
