/* libFuzzer target: any bytes as a trace, and then what a campaign does with one. */
#include "crashgen/check/registry.h"
#include "crashgen/sampling/sampling.h"
#include "trace/format/describe.h"
#include "trace/format/format.h"
#include "trace/tree/digest.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Somebody who forges a trace gets the checksums right, so the fuzzer is given that. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
    RecordHeader header;
    for (size_t at = sizeof(TraceHeader); at + sizeof header <= size;) {
        memcpy(&header, bytes + at, sizeof header);
        const size_t body = at + sizeof header,
                     names = (size_t)header.name_size + header.new_name_size;
        const uint64_t data = header.has_data ? header.length : 0;
        if (data > size || body + names + data > size)
            return;
        const Op op = {.name = (char *)bytes + body,
                       .new_name = (char *)bytes + body + header.name_size,
                       .data = header.has_data ? bytes + body + names : NULL,
                       .length = header.length};
        header.body_checksum = record_body_checksum(&header, &op);
        header.header_checksum = record_header_checksum(&header);
        memcpy(bytes + at, &header, sizeof header);
        at = body + names + data;
    }
}

typedef struct {
    const Plan *plan;
    Cursor *cursor;
    Digester *digester;
    Checker *checker;
    unsigned left;
} Exercise;

static Offer build_state(void *context, Seq cut, GArray *losses)
{
    Exercise *exercise = context;
    g_autoptr(State) state = state_new(exercise->plan->effects, exercise->cursor, cut, losses);
    g_autoptr(GPtrArray) differences = tree_describe_diff(&state->intact, &state->tree);
    g_auto(Verdict) verdict = {0};
    digester_digest(exercise->digester, &state->tree);
    if (exercise->checker)
        exercise->checker->check(exercise->checker, state, CHECK_AFRESH, &verdict, NULL);
    return --exercise->left ? OFFER_NEW : OFFER_STOP;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = g_memdup2(bytes, size);
    mend_checksums(copy, size);
    g_autoptr(GBytes) file = g_bytes_new_take(copy, size);
    g_autoptr(Trace) trace = trace_parse(file, NULL, NULL);
    if (!trace)
        return 0;
    g_auto(Cursor) cursor = cursor_new(trace);
    for (Seq seq = 1; seq <= trace->last; seq++)
        g_free(op_describe(&cursor, seq));
    g_autoptr(Effects) effects = effects_new(trace, 4096, NULL);
    if (!effects)
        return 0;
    g_autoptr(Plan) plan = plan_new(effects, &all_models[1 + size % 5]);
    g_autoptr(Digester) digester = digester_new();
    g_autoptr(Checker) checker = wal_rules_new(NULL, plan, NULL);
    Exercise exercise = {plan, &cursor, digester, checker, 12};
    search_run(&(Search){.plan = plan, .budget = 16, .offer = build_state, .context = &exercise});
    return 0;
}
