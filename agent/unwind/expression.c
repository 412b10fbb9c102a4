#include "agent/unwind/expression.h"

#include "unwinding.h"

#define MAX_DEPTH 4

enum {
	OP_DEREF = 0x06,
	OP_AND = 0x1a,
	OP_PLUS = 0x22,
	OP_SHL = 0x24,
	OP_GE = 0x2a,
	OP_LIT0 = 0x30,
	OP_LIT31 = 0x4f,
	OP_BREG0 = 0x70,
	OP_BREG31 = 0x8f,
};

static struct sum constant(uint64_t value)
{
	return (struct sum){ NO_REGISTER, false, (int64_t)value };
}

static bool combine(unsigned operation, struct sum *left, struct sum right)
{
	uint64_t a = (uint64_t)left->offset, b = (uint64_t)right.offset;
	if (left->is_loaded || right.is_loaded || right.base != NO_REGISTER)
		return false;
	if (operation == OP_PLUS) {
		left->offset = (int64_t)(a + b);
		return true;
	}
	if (left->base != NO_REGISTER)
		return false;
	*left = constant(operation == OP_AND ? a & b : operation == OP_GE ? a >= b : a << (b % 64));
	return operation == OP_AND || operation == OP_GE || operation == OP_SHL;
}

struct sum expression_reduce(struct cursor expression, uint64_t pc)
{
	struct sum stack[MAX_DEPTH];
	size_t depth = 0;
	while (cursor_has_more(&expression)) {
		unsigned operation = cursor_unsigned(&expression, 1);
		if (operation >= OP_LIT0 && operation <= OP_LIT31 && depth < MAX_DEPTH) {
			stack[depth++] = constant(operation - OP_LIT0);
		} else if (operation >= OP_BREG0 && operation <= OP_BREG31 && depth < MAX_DEPTH) {
			struct sum sum = { operation - OP_BREG0, false, cursor_sleb(&expression) };
			stack[depth++] = sum.base == DWARF_PC ? constant(pc + sum.offset) : sum;
		} else if (operation == OP_DEREF && depth && !stack[depth - 1].is_loaded) {
			stack[depth - 1].is_loaded = true;
		} else if (depth >= 2 && combine(operation, &stack[depth - 2], stack[depth - 1])) {
			depth--;
		} else {
			return constant(0);
		}
	}
	return depth ? stack[depth - 1] : constant(0);
}
