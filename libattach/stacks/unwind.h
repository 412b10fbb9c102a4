// Unwinding one thread's stack, by call frame information alone. Nothing is guessed.
#pragma once

#include "libattach/arch/arch.h"
#include "libattach/symbols/modules.h"

#define UNWIND_MAX_FRAMES 4096
#define UNWIND_CACHE_SIZE 4096

struct frame {
	uint64_t pc;	 // Where it goes on.
	uint64_t inside; // An address in its function: a call may be the last instruction there.
};

struct unwinder {
	struct modules *modules;

	size_t count;
	struct frame frames[UNWIND_MAX_FRAMES]; // Innermost first.
	bool whole;				// The last frame says that it has no caller.

	// For the walk in progress.
	const struct registers *registers;
	uint64_t pc, sp;
	bool interrupted;
	uint64_t cached;
	char cache[UNWIND_CACHE_SIZE];
};

// One unwinder for each `modules`. `address` is in any library of the process.
struct latt_error *unwinder_init(struct unwinder *unwinder, struct modules *modules,
				 uint64_t address);

void unwind_from_registers(struct unwinder *unwinder, const struct registers *registers);

// For a blocked thread that has not been stopped. It gets as far as no other register is needed.
void unwind_from_pc(struct unwinder *unwinder, uint64_t pc, uint64_t sp);
