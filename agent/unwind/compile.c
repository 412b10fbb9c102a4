#include "agent/unwind/compile.h"

#include "agent/unwind/expression.h"
#include "unwinding.h"

#define MAX_REMEMBERED 4
#define MAX_INSTRUCTIONS (1 << 20)
#define WORD ((int64_t)sizeof(uint64_t))

enum {
	CFA_NOP,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF,
	CFA_VAL_EXPRESSION,
	CFA_GNU_ARGS_SIZE = 0x2e,
	// These hold an operand in their low six bits.
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

// Where a register of the caller is.
struct place {
	enum {
		UNCHANGED,
		UNDEFINED,
		FROM_TOP,
		FROM_SP,
		FROM_FP,
		ELSEWHERE
	} kind;
	int32_t offset;
};

struct row {
	struct sum top;
	struct place fp, return_address;
};

struct machine {
	const struct frame_entry *entry;
	uint64_t pc, location;
	struct row row, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static void set_place(struct machine *machine, uint64_t number, int kind, int64_t offset)
{
	struct place place = { offset == (int32_t)offset ? kind : ELSEWHERE, (int32_t)offset };
	if (number == DWARF_FP)
		machine->row.fp = place;
	else if (number == machine->entry->return_register)
		machine->row.return_address = place;
}

static void restore_place(struct machine *machine, uint64_t number)
{
	struct place old =
		number == DWARF_FP ? machine->initial.fp : machine->initial.return_address;
	set_place(machine, number, old.kind, old.offset);
}

static int64_t read_factored(const struct machine *machine, struct cursor *cursor, bool is_signed)
{
	uint64_t factor = is_signed ? (uint64_t)cursor_sleb(cursor) : cursor_uleb(cursor);
	return (int64_t)(factor * (uint64_t)machine->entry->data_unit);
}

static struct sum read_expression(const struct machine *machine, struct cursor *cursor)
{
	return expression_reduce(cursor_take(cursor, cursor_uleb(cursor)), machine->pc);
}

// The instructions whose first operand is the register that they are about.
static bool run_for_register(struct machine *machine, unsigned code, struct cursor *cursor)
{
	uint64_t number = cursor_uleb(cursor);
	struct sum sum;
	switch (code) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		set_place(machine, number, FROM_TOP,
			  read_factored(machine, cursor, code == CFA_OFFSET_EXTENDED_SF));
		return true;
	case CFA_RESTORE_EXTENDED:
		restore_place(machine, number);
		return true;
	case CFA_UNDEFINED:
	case CFA_SAME_VALUE:
		set_place(machine, number, code == CFA_UNDEFINED ? UNDEFINED : UNCHANGED, 0);
		return true;
	case CFA_REGISTER:
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		cursor_uleb(cursor);
		set_place(machine, number, ELSEWHERE, 0);
		return true;
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION:
		sum = read_expression(machine, cursor);
		set_place(machine, number, ELSEWHERE, 0);
		if (code == CFA_EXPRESSION && !sum.is_loaded &&
		    (sum.base == DWARF_SP || sum.base == DWARF_FP))
			set_place(machine, number, sum.base == DWARF_SP ? FROM_SP : FROM_FP,
				  sum.offset);
		return true;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_REGISTER:
		machine->row.top.base = number < NO_REGISTER ? number : NO_REGISTER;
		machine->row.top.is_loaded = false;
		if (code == CFA_DEF_CFA)
			machine->row.top.offset = (int64_t)cursor_uleb(cursor);
		else if (code == CFA_DEF_CFA_SF)
			machine->row.top.offset = read_factored(machine, cursor, true);
		return true;
	default:
		return false;
	}
}

static bool run_one(struct machine *machine, struct cursor *cursor)
{
	unsigned code = cursor_unsigned(cursor, 1), operand = code % CFA_ADVANCE_LOC;
	switch (code) {
	case CFA_NOP:
		return true;
	case CFA_ADVANCE_LOC ... CFA_OFFSET - 1:
		machine->location += operand * machine->entry->code_unit;
		return true;
	case CFA_ADVANCE_LOC1 ... CFA_ADVANCE_LOC4:
		machine->location += cursor_unsigned(cursor, 1U << (code - CFA_ADVANCE_LOC1)) *
				     machine->entry->code_unit;
		return true;
	case CFA_SET_LOC:
		machine->location = cursor_pointer(cursor, machine->entry->pointer_encoding);
		return true;
	case CFA_OFFSET ... CFA_RESTORE - 1:
		set_place(machine, operand, FROM_TOP, read_factored(machine, cursor, false));
		return true;
	case CFA_RESTORE ... UINT8_MAX:
		restore_place(machine, operand);
		return true;
	case CFA_REMEMBER_STATE:
		if (machine->depth == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->depth++] = machine->row;
		return true;
	case CFA_RESTORE_STATE:
		if (!machine->depth)
			return false;
		machine->row = machine->remembered[--machine->depth];
		return true;
	case CFA_DEF_CFA_OFFSET:
		machine->row.top.offset = (int64_t)cursor_uleb(cursor);
		return true;
	case CFA_DEF_CFA_OFFSET_SF:
		machine->row.top.offset = read_factored(machine, cursor, true);
		return true;
	case CFA_DEF_CFA_EXPRESSION:
		machine->row.top = read_expression(machine, cursor);
		return true;
	case CFA_GNU_ARGS_SIZE:
		cursor_uleb(cursor);
		return true;
	default:
		return run_for_register(machine, code, cursor);
	}
}

static bool run(struct machine *machine, struct cursor cursor)
{
	for (size_t i = 0; cursor_has_more(&cursor) && machine->location <= machine->pc; i++)
		if (i == MAX_INSTRUCTIONS || !run_one(machine, &cursor))
			return false;
	return !cursor.memory->failed;
}

static bool is_at(struct place place, unsigned kind, int64_t offset)
{
	return place.kind == kind && place.offset == offset;
}

static struct rule rule_of(enum rule_kind kind, int64_t offset, int64_t fp_below_top)
{
	if (offset % WORD || offset / WORD > RULE_MAX_OFFSET || offset / WORD < -RULE_MAX_OFFSET ||
	    fp_below_top % WORD || fp_below_top < 0 || fp_below_top / WORD > RULE_MAX_FP_BELOW_TOP)
		return (struct rule){ .kind = RULE_NONE };
	return (struct rule){ (int32_t)(offset / WORD), fp_below_top / WORD, kind };
}

static struct rule signal_rule(const struct row *row)
{
	int64_t context = (int32_t)row->top.offset - CONTEXT_SP;
	bool is_context = row->top.base == DWARF_SP && row->top.is_loaded &&
			  is_at(row->fp, FROM_SP, context + CONTEXT_FP) &&
			  is_at(row->return_address, FROM_SP, context + CONTEXT_PC);
	return rule_of(is_context ? RULE_SIGNAL : RULE_NONE, context, 0);
}

static struct rule call_rule(const struct row *row)
{
	struct sum top = row->top;
	if (row->return_address.kind == UNDEFINED)
		return rule_of(RULE_OUTERMOST, 0, 0);
	if (!is_at(row->return_address, FROM_TOP, -RETURN_ADDRESS_BELOW_TOP))
		return rule_of(RULE_NONE, 0, 0);
	if (top.is_loaded && top.base == DWARF_FP && is_at(row->fp, FROM_FP, 0))
		return rule_of(RULE_AT_FP, top.offset, 0);
	if (top.is_loaded || (top.base != DWARF_SP && top.base != DWARF_FP) ||
	    (row->fp.kind != UNCHANGED && row->fp.kind != FROM_TOP))
		return rule_of(RULE_NONE, 0, 0);
	return rule_of(top.base == DWARF_SP ? RULE_FROM_SP : RULE_FROM_FP, top.offset,
		       -(int64_t)row->fp.offset);
}

struct rule rule_compile(const struct frame_entry *entry, uint64_t pc)
{
	struct machine machine = { entry, pc, entry->function, .row.top.base = NO_REGISTER };
	bool ran = run(&machine, entry->initial_program);
	machine.initial = machine.row;
	if (!ran || !run(&machine, entry->program))
		return rule_of(RULE_NONE, 0, 0);
	return entry->is_signal ? signal_rule(&machine.row) : call_rule(&machine.row);
}
