// Unwinding one thread's stack with libdwfl. Unless asked to, it goes by call frame information
// alone, and guesses nothing.
#pragma once

#include "arch/engine.h"
#include "libattach/symbols/modules.h"

#define UNWIND_MAX_FRAMES 4096
#define UNWIND_CACHE_SIZE 4096
#define UNWIND_SITES 1024

struct frame {
	uint64_t pc;	 // Where it goes on.
	uint64_t inside; // An address in its function: a call may be the last instruction there.
	bool signal;	 // It is the kernel's, below a signal handler.
};

enum unwind_end {
	UNWIND_WHOLE, // The last frame says that it has no caller.
	UNWIND_NO_RULES,
	UNWIND_BAD_RULES,
	UNWIND_NEEDS_REGISTER, // One that the start did not have.
	UNWIND_NEEDS_MEMORY,   // Some that the start's copy did not have.
	UNWIND_UNREADABLE,
	UNWIND_NO_CODE, // A return address leads to none.
	UNWIND_LOOP,
	UNWIND_TOO_DEEP,
};

// What is known of a thread.
struct unwind_start {
	uint64_t pc;
	uint64_t values[ARCH_DWARF_REGISTERS];
	uint64_t known; // A bit for each of those.
	// With no copy the stack is read in place.
	const void *copy;
	uint64_t copy_address;
	size_t copy_size;
};

// What the rules say of one address.
struct unwind_site {
	uint64_t address;
	bool has_rules, is_root, is_signal;
};

struct unwinder {
	struct modules *modules;
	// Gets past code that has no rules, by the top of the stack or by frame pointers. That can
	// pass over frames.
	bool guesses;
	// Takes any address in a library for code, since the process may no longer have it mapped.
	bool is_of_the_past;

	size_t count;
	struct frame frames[UNWIND_MAX_FRAMES]; // Innermost first.
	enum unwind_end end;
	uint64_t culprit;   // For UNWIND_UNREADABLE and UNWIND_NO_CODE: that address.
	size_t first_guess; // The first frame that was guessed, or 0.
	uint64_t last_sp;   // In the last frame.

	// For the walk in progress.
	const struct unwind_start *start;
	bool left_copy;
	uint64_t last_read, null_pc_at; // Addresses. The second holds the pc of a signal at 0.
	struct unwind_start leaf;	// The first frame that has no rules and is not in a call,
	size_t leaf_end;		// and the number of frames up to and with it; or 0.
	size_t resumed_at;		// The number of frames from before libdwfl's latest walk.
	uint64_t cached;
	char cache[UNWIND_CACHE_SIZE];
	struct unwind_site sites[UNWIND_SITES];
};

// One unwinder for each `modules`. `address` is in any library of the process.
struct latt_error *unwinder_init(struct unwinder *unwinder, struct modules *modules,
				 uint64_t address);

void unwind_start_set(struct unwind_start *start, unsigned int dwarf_register, uint64_t value);
struct unwind_start unwind_start_from_registers(const struct registers *registers);
// For a blocked thread that has not been stopped. It gets as far as no other register is needed.
struct unwind_start unwind_start_from_pc(uint64_t pc, uint64_t sp);

void unwind(struct unwinder *unwinder, const struct unwind_start *start);

// These two read the stack in place.
void unwind_from_registers(struct unwinder *unwinder, const struct registers *registers);
void unwind_from_pc(struct unwinder *unwinder, uint64_t pc, uint64_t sp);
