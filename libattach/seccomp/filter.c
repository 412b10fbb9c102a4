#include "libattach/seccomp/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdbool.h>

#include "proto/macros.h"
#include "registers.h"

// Each test of an unknown value forks the walk. Real filters come nowhere near these.
#define MAX_STEPS 1000000
#define MAX_PENDING 128

struct value {
	uint32_t bits;
	bool known;
};

struct machine {
	size_t pc;
	struct value a, x, memory[BPF_MEMWORDS];
};

struct walk {
	const struct needed_call *call;
	enum filter_outcome worst;
	size_t pending_count;
	struct machine pending[MAX_PENDING];
};

static const struct value unknown = { 0, false };

static struct value known(uint32_t bits)
{
	return (struct value){ bits, true };
}

// The words of an argument are in little-endian order.
static struct value load_data(const struct needed_call *call, uint32_t offset)
{
	if (offset == offsetof(struct seccomp_data, nr))
		return known((uint32_t)call->number);
	if (offset == offsetof(struct seccomp_data, arch))
		return known(ARCH_AUDIT);
	size_t index = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);
	if (index >= ARRAY_SIZE(call->args) || call->args[index] == ANY_ARGUMENT)
		return unknown;
	return known((uint32_t)(call->args[index] >> offset % sizeof(uint64_t) * 8));
}

static struct value load(const struct walk *walk, const struct machine *machine,
			 struct sock_filter step)
{
	switch (BPF_MODE(step.code)) {
	case BPF_ABS:
		return load_data(walk->call, step.k);
	case BPF_IMM:
		return known(step.k);
	case BPF_LEN:
		return known(sizeof(struct seccomp_data));
	case BPF_MEM:
		return machine->memory[step.k % BPF_MEMWORDS];
	default:
		return unknown;
	}
}

static struct value calculate(uint16_t operation, struct value a, struct value b)
{
	// libseccomp compares a masked argument half by half, and often masks one half away.
	if (operation == BPF_AND && b.known && !b.bits)
		return b;
	if (!a.known || !b.known)
		return unknown;
	// clang-format off
	switch (operation) {
	case BPF_ADD: return known(a.bits + b.bits);
	case BPF_SUB: return known(a.bits - b.bits);
	case BPF_MUL: return known(a.bits * b.bits);
	case BPF_DIV: return b.bits ? known(a.bits / b.bits) : unknown;
	case BPF_AND: return known(a.bits & b.bits);
	case BPF_OR:  return known(a.bits | b.bits);
	case BPF_XOR: return known(a.bits ^ b.bits);
	case BPF_LSH: return known(a.bits << b.bits % 32);
	case BPF_RSH: return known(a.bits >> b.bits % 32);
	case BPF_NEG: return known(-a.bits);
	default:      return unknown;
	}
	// clang-format on
}

static bool holds(uint16_t test, uint32_t a, uint32_t b)
{
	if (test == BPF_JSET)
		return a & b;
	return (test != BPF_JGT && a == b) || (test != BPF_JEQ && a > b);
}

static void jump(struct walk *walk, struct machine *machine, struct sock_filter step,
		 struct value operand)
{
	if (BPF_OP(step.code) == BPF_JA) {
		machine->pc += step.k;
	} else if (machine->a.known && operand.known) {
		machine->pc +=
			holds(BPF_OP(step.code), machine->a.bits, operand.bits) ? step.jt : step.jf;
	} else if (walk->pending_count < MAX_PENDING) {
		struct machine *other = &walk->pending[walk->pending_count++];
		*other = *machine;
		other->pc += step.jf;
		machine->pc += step.jt;
	} else {
		walk->worst = FILTER_KILLS;
	}
}

static enum filter_outcome outcome_of(struct value result)
{
	switch (result.known ? result.bits & SECCOMP_RET_ACTION_FULL : SECCOMP_RET_KILL_PROCESS) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return FILTER_ALLOWS;
	case SECCOMP_RET_TRACE: // With no tracer that asked for it.
		return FILTER_HIDES;
	case SECCOMP_RET_ERRNO:
		// With 0 the call is not made but seems to work, so a new descriptor would be
		// stdin.
		if (!(result.bits & SECCOMP_RET_DATA))
			return FILTER_KILLS;
		return (result.bits & SECCOMP_RET_DATA) == ENOSYS ? FILTER_HIDES : FILTER_FAILS;
	case SECCOMP_RET_USER_NOTIF:
		return FILTER_FAILS;
	default:
		return FILTER_KILLS;
	}
}

// Returns false at the end of a path.
static bool execute(struct walk *walk, struct machine *machine, struct sock_filter step)
{
	struct value operand = BPF_SRC(step.code) == BPF_X ? machine->x : known(step.k);
	switch (BPF_CLASS(step.code)) {
	case BPF_LD:
		machine->a = load(walk, machine, step);
		return true;
	case BPF_LDX:
		machine->x = load(walk, machine, step);
		return true;
	case BPF_ST:
	case BPF_STX:
		machine->memory[step.k % BPF_MEMWORDS] =
			BPF_CLASS(step.code) == BPF_ST ? machine->a : machine->x;
		return true;
	case BPF_ALU:
		machine->a = calculate(BPF_OP(step.code), machine->a, operand);
		return true;
	case BPF_JMP:
		jump(walk, machine, step, operand);
		return true;
	case BPF_MISC:
		if (BPF_MISCOP(step.code) == BPF_TAX)
			machine->x = machine->a;
		else
			machine->a = machine->x;
		return true;
	default: {
		enum filter_outcome outcome =
			outcome_of(BPF_RVAL(step.code) == BPF_A ? machine->a : known(step.k));
		walk->worst = GREATER(walk->worst, outcome);
		return false;
	}
	}
}

enum filter_outcome filter_evaluate(const struct sock_filter *program, size_t length,
				    const struct needed_call *call)
{
	struct walk walk;
	walk.call = call;
	walk.worst = FILTER_ALLOWS;
	walk.pending_count = 0;
	struct machine machine = { .a = known(0), .x = known(0) };
	for (int steps = 0; steps < MAX_STEPS && machine.pc < length; steps++) {
		if (execute(&walk, &machine, program[machine.pc++]))
			continue;
		if (!walk.pending_count)
			return walk.worst;
		machine = walk.pending[--walk.pending_count];
	}
	return FILTER_KILLS;
}
