// What probe points and patchable entries need from a CPU. A port supplies these in
// arch/CPU/agent/, with "probe_frame.h".
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "probe_frame.h"

#define PUN_MAX_STEPS 3
#define PUN_MAX_SPAN 8
#define PUN_MAX_SPARE_PADS 15

// How to turn a nop into a jump while threads run through it. Each step changes one byte and leaves
// valid code, given the pads: jumps at the places where those bytes happen to lead.
struct pun {
	size_t span; // How many bytes it changes, or relies on.
	size_t step_count;
	struct pun_step {
		uint8_t offset, value;
		uint64_t pad; // 0 if this step needs none.
		uint64_t to;  // Where the pad leads. The last step's leads to the hook.
	} steps[PUN_MAX_STEPS];
};

// Whether a pad can go there.
typedef bool pun_has_room(uint64_t address);
// PUN_MAX_SPAN bytes must be readable. They return false if there is no way.
typedef bool pun_planner(const unsigned char *code, pun_has_room *has_room, struct pun *ret);
pun_planner arch_plan_probe, arch_plan_entry;

// Where a probe's jump leads while there are breakpoints on the instructions that it shares bytes
// with, in each combination. Its plan has found room at them all. Returns how many there are.
size_t arch_pads_under_breakpoints(const unsigned char *code, const struct pun *pun,
				   uint64_t ret[PUN_MAX_SPARE_PADS]);

// Not while there is a breakpoint on such an instruction: its removal would misdirect the jump.
bool arch_is_probe(const unsigned char *code);
bool arch_is_breakpoint(const unsigned char *code);
// The nops that begin a function, or NULL if it has too few.
const unsigned char *arch_find_entry_nops(const unsigned char *function);
// Where the function goes on after the jump, given a copy of those nops.
void *arch_skip_entry_nops(unsigned char *nops, const unsigned char *copy);

// These return the stub's size. An entry's jumps to `*target`. A probe's calls on_probe() and goes
// on behind the probe, having changed nothing.
#define ARCH_MAX_STUB_SIZE 56
size_t arch_encode_entry_stub(void *_Atomic *target, unsigned char ret[ARCH_MAX_STUB_SIZE]);
size_t arch_encode_probe_stub(void *context, const unsigned char *probe,
			      unsigned char ret[ARCH_MAX_STUB_SIZE]);
void on_probe(void *context, const struct probe_frame *frame);

// Where one argument of a probe is.
struct operand {
	enum {
		OPERAND_UNKNOWN,
		OPERAND_VALUE,
		OPERAND_ON_STACK,
		OPERAND_IN_MEMORY
	} place;
	int8_t size; // In bytes; negative if it is signed.
	uint8_t base, index, scale, shift;
	int64_t constant;
};

// Returns a symbol's address, or 0.
typedef uint64_t operand_resolver(void *context, const char *name, size_t length);
// From the assembler's text, which ends at a space or a NUL. It sets all but `size`.
void arch_parse_operand(const char *text, operand_resolver *resolve, void *context,
			struct operand *ret);
// Its value if that is its place, else its address.
uint64_t arch_evaluate_operand(const struct operand *operand, const struct probe_frame *frame);
