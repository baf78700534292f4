#include "results/report/timeline.h"

#include "results/report/excerpt.h"
#include "trace/format/describe.h"
#include "util/array.h"

typedef struct {
    Reconstruction *rebuilt;
    GArray *slots; /* the first Seq of each */
    json_t *gaps, *lanes;
} Timeline;

static void add_gap(Timeline *timeline, Seq first, Seq last)
{
    if (first > last)
        return;
    json_array_append_new(timeline->gaps, json_pack("{si si}", "slot", (int)timeline->slots->len,
                                                    "count", last - first + 1));
    g_array_append_val(timeline->slots, first);
}

static void lay_out_slots(Timeline *timeline, const GArray *shown)
{
    Seq previous = 0;
    ARRAY_EACH (const Seq, seq, shown) {
        add_gap(timeline, previous + 1, *seq - 1);
        g_array_append_val(timeline->slots, *seq);
        previous = *seq;
    }
    add_gap(timeline, previous + 1, timeline->rebuilt->outcome->trace->last);
}

/* -1 before the first operation, and one past the last slot for SEQ_NEVER. */
static int slot_of(const Timeline *timeline, Seq seq)
{
    int slot = seq == SEQ_NEVER ? 0 : -1;
    ARRAY_EACH (const Seq, first, timeline->slots)
        slot += *first <= seq;
    return slot;
}

/* The page has a style and a wording for each of these names. */
static const char *fate_of(const Reconstruction *rebuilt, Seq seq, Seq durable_at)
{
    const Op *op = trace_op(rebuilt->outcome->trace, seq);
    const Effects *effects = rebuilt->effects;
    uint32_t lost_whole = 0;
    bool is_lost = false;
    ARRAY_EACH (const Loss, loss, rebuilt->state->losses)
        if (effect_at(effects, loss->effect)->seq == seq) {
            is_lost = true;
            lost_whole += !loss->stopped_at && effect_at(effects, loss->effect)->part != PART_TIMES;
        }
    if (is_lost)
        return lost_whole == effects_of_op(effects, seq).count ? "lost" : "torn";
    if (seq > rebuilt->state->cut)
        return "unreached";
    if (op->kind == OP_ACK)
        return "ack";
    if (op_is_sync(op))
        return op->error ? "refused" : "sync";
    return durable_at > rebuilt->state->cut ? "pending" : "durable";
}

static json_t *row_values(const Timeline *timeline, Seq seq)
{
    Reconstruction *rebuilt = timeline->rebuilt;
    const Op *op = trace_op(rebuilt->outcome->trace, seq);
    const Seq durable_at = seq > rebuilt->state->cut ? 0 : plan_op_durable_at(rebuilt->plan, seq);
    const Seq end = MAX(seq, durable_at);
    const char *fate = fate_of(rebuilt, seq, durable_at);
    const char *mark = op_is_sync(op) ? "diamond" : (op->kind == OP_ACK ? "flag" : "dot");
    g_autofree char *text = op_describe(&rebuilt->cursor, seq);
    return json_pack("{si ss ss sb ss si si sb si sb}", "seq", seq, "text", text, "fate", fate,
                     fate, true, "mark", mark, "from", slot_of(timeline, seq), "to",
                     slot_of(timeline, end), "has_span", end > seq, "durable_at", end,
                     "never_durable", end == SEQ_NEVER);
}

/* Lanes are in the order in which their threads first appear. */
static json_t *lane_of(const Timeline *timeline, const Op *op)
{
    g_autofree char *actor = op_describe_actor(op);
    for (size_t i = 0; i < json_array_size(timeline->lanes); i++) {
        json_t *lane = json_array_get(timeline->lanes, i);
        if (g_strcmp0(json_string_value(json_object_get(lane, "actor")), actor) == 0)
            return json_object_get(lane, "rows");
    }
    json_t *rows = json_array();
    json_array_append_new(timeline->lanes, json_pack("{ss so}", "actor", actor, "rows", rows));
    return rows;
}

json_t *timeline_values(Reconstruction *rebuilt)
{
    const Trace *trace = rebuilt->outcome->trace;
    g_autoptr(GArray) shown = excerpt_choose(rebuilt);
    g_autoptr(GArray) slots = ARRAY_NEW(Seq);
    Timeline timeline = {
        .rebuilt = rebuilt, .slots = slots, .gaps = json_array(), .lanes = json_array()};
    lay_out_slots(&timeline, shown);
    ARRAY_EACH (const Seq, seq, shown) {
        json_t *rows = lane_of(&timeline, trace_op(trace, *seq));
        json_t *row = row_values(&timeline, *seq);
        json_object_set_new(row, "opens_lane", json_boolean(!json_array_size(rows)));
        json_array_append_new(rows, row);
    }
    const Seq cut = rebuilt->state->cut;
    return json_pack("{so so si si si si}", "lanes", timeline.lanes, "gaps", timeline.gaps, "slots",
                     (int)slots->len, "cut", cut, "slots_before_cut", slot_of(&timeline, cut) + 1,
                     "left_out", trace->last - (int)shown->len);
}
