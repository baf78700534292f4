/* libdw reads the unwind table. Instructions are matched here only for what no table holds: the
 * size of a frame that has a frame pointer, and the call that precedes a return address. walk.c has
 * the measured reason. */
#include "fs/stacks/rule.h"

#include <dwarf.h>
#include <string.h>

/* DWARF's numbers. */
enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16 };

enum {
    LONGEST_INSTRUCTION = 7, /* of those looked for here */
    ARGUMENT_SETUP_BYTES = 64,
    PROBE_STEP = 4096 /* -fstack-clash-protection makes a large frame in a loop of these */
};

#define STARTS_WITH(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

/* Where the caller's value of a register is. With neither field set, that is not known. */
typedef struct {
    int64_t offset;  /* from the top of the frame, if it was pushed */
    bool is_unsaved; /* it is unchanged, or for the return address, there is none */
} Slot;

static Slot slot_of(Dwarf_Frame *layout, int number)
{
    Dwarf_Op space[3], *steps;
    size_t count;
    if (dwarf_frame_register(layout, number, space, &steps, &count) != 0)
        return (Slot){0};
    if (count == 2 && steps[0].atom == DW_OP_call_frame_cfa && steps[1].atom == DW_OP_plus_uconst)
        return (Slot){.offset = (int64_t)steps[1].number};
    return (Slot){.is_unsaved = count == 0};
}

static void read_layout(Rule *rule, Dwarf_Frame *layout)
{
    const Slot return_address = slot_of(layout, REGISTER_RETURN), bp = slot_of(layout, REGISTER_BP);
    if (return_address.is_unsaved) {
        rule->top = TOP_OF_STACK;
        return;
    }
    if (return_address.offset != -WORD || !(bp.is_unsaved || bp.offset))
        return;
    Dwarf_Op *top;
    size_t count;
    if (dwarf_frame_cfa(layout, &top, &count) != 0 || count != 1 || top->atom != DW_OP_bregx)
        return;
    rule->saved_bp = bp.offset;
    rule->top_offset = (int64_t)top->number2;
    rule->top = top->number == REGISTER_SP   ? TOP_FROM_SP
                : top->number == REGISTER_BP ? TOP_FROM_BP
                                             : TOP_UNKNOWN;
}

/* By how much the instruction lowers rsp, if that is a constant. */
static int64_t constant_growth(const uint8_t *code)
{
    return STARTS_WITH(code, "\x48\x83\xec")   ? (int8_t)code[3]      /* sub $n, %rsp */
           : STARTS_WITH(code, "\x48\x81\xec") ? read_int32(code + 3) /* sub $large, %rsp */
           : STARTS_WITH(code, "\x48\x83\xc4") ? -(int8_t)code[3]     /* add $-128, %rsp */
                                               : 0;
}

/* As alloca, arrays of variable length and over-aligned variables need. */
static bool is_other_growth(const uint8_t *code)
{
    const bool is_register_to_sp = (code[0] & 0xfb) == 0x48 && (code[2] & 0xc7) == 0xc4;
    return (is_register_to_sp && (code[1] == 0x29 || code[1] == 0x89)) ||            /* sub, mov */
           STARTS_WITH(code, "\x48\x83\xe4") || STARTS_WITH(code, "\x48\x81\xe4") || /* and */
           STARTS_WITH(code, "\x48\x8d\x64") || STARTS_WITH(code, "\x48\x8d\xa4");   /* lea */
}

/* A part that the compiler split off as rarely run starts with its frame already made. */
static bool has_prologue(Module *module, Range function)
{
    g_autofree Dwarf_Frame *layout = module_frame_layout(module, function.from);
    Rule entry = {0};
    if (layout)
        read_layout(&entry, layout);
    return entry.top == TOP_FROM_SP && entry.top_offset == WORD;
}

/* The unwind table gives the pushes, and the code the rest. Bytes are matched without decoding, so
 * a match may be false, which as a rule only makes a fixed size pass for a variable one. */
static void measure_frame(Rule *rule, Dwarf_Frame *layout, Frame frame, Range function)
{
    g_assert(rule->top == TOP_FROM_BP);
    int64_t pushed = 0;
    for (int number = 0; number < REGISTER_RETURN; number++)
        pushed = MAX(pushed, -slot_of(layout, number).offset - rule->top_offset);
    rule->least_size = pushed;
    const uint8_t *code = module_code(frame.module, function);
    rule->has_fixed_size = code && has_prologue(frame.module, function);
    if (!rule->has_fixed_size)
        return;
    bool has_locals = false;
    for (uint64_t at = function.from; at < function.to; at++, code++) {
        uint8_t instruction[LONGEST_INSTRUCTION] = {0};
        memcpy(instruction, code, MIN(sizeof instruction, function.to - at));
        const int64_t growth = constant_growth(instruction);
        const bool pads_another_call = growth == WORD && frame.address - at > ARGUMENT_SETUP_BYTES;
        if (growth > 0 && !has_locals && at < frame.address) {
            has_locals = true;
            rule->least_size += growth;
            rule->has_fixed_size &= growth != PROBE_STEP;
        } else if ((growth > 0 && !pads_another_call) || is_other_growth(instruction)) {
            rule->has_fixed_size = false;
        }
    }
}

/* An entry of the procedure linkage table jumps on through a pointer. */
static bool is_stub(const uint8_t *code)
{
    code += STARTS_WITH(code, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
    code += *code == 0xf2;                                 /* bnd */
    return STARTS_WITH(code, "\xff\x25");
}

static void read_call(Rule *rule, Frame frame)
{
    const uint8_t *code =
        module_code(frame.module, (Range){frame.address - LONGEST_INSTRUCTION, frame.address});
    if (!code)
        return;
    const uint8_t *end = code + LONGEST_INSTRUCTION;
    rule->follows_syscall = STARTS_WITH(end - 2, "\x0f\x05");
    rule->callee = frame.address + read_int32(end - 4);
    const uint8_t *callee = module_code(frame.module, (Range){rule->callee, rule->callee + 1});
    const uint8_t *stub =
        module_code(frame.module, (Range){rule->callee, rule->callee + LONGEST_INSTRUCTION});
    if (end[-5] == 0xe8 && callee) {
        rule->call = stub && is_stub(stub) ? CALL_INDIRECT : CALL_DIRECT;
        return;
    }
    for (; code + 1 < end; code++)
        if (code[0] == 0xff && (code[1] & 0x38) == 0x10) /* call *operand */
            rule->call = CALL_INDIRECT;
}

const Rule *rule_at(Frame frame)
{
    Rule *rule = g_hash_table_lookup(frame.module->rules, GSIZE_TO_POINTER(frame.address));
    if (rule)
        return rule;
    rule = g_new0(Rule, 1);
    g_hash_table_insert(frame.module->rules, GSIZE_TO_POINTER(frame.address), rule);
    const uint64_t in_call = frame.address - 1; /* a call may be the last thing in its function */
    const Range function = module_function(frame.module, in_call);
    rule->function = function.from;
    read_call(rule, frame);
    g_autofree Dwarf_Frame *layout = module_frame_layout(frame.module, in_call);
    if (layout)
        read_layout(rule, layout);
    if (rule->top == TOP_FROM_BP) {
        measure_frame(rule, layout, frame, function);
        rule->is_only_called_directly = !rule->has_fixed_size && function.from &&
                                        !module_may_point_to(frame.module, function.from);
    }
    return rule;
}
