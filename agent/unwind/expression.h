// Reducing a DWARF expression to a register and an offset, for a program counter that is known.
#pragma once

#include "agent/unwind/cursor.h"

#define NO_REGISTER UINT8_MAX

struct sum {
	uint8_t base;	// A register's DWARF number, or NO_REGISTER.
	bool is_loaded; // It stands for the word at that address.
	int64_t offset;
};

// It knows what compilers, linkers and glibc write: realigned stacks, the PLT and signal frames.
// Of anything else it returns a sum with no register.
struct sum expression_reduce(struct cursor expression, uint64_t pc);
