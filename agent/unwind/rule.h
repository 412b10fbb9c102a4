// How to get from a frame to its caller's, boiled down from the unwind tables to fit in a word.
// Only three registers are followed: the program counter and the stack and frame pointers.
#pragma once

#include <stdint.h>

// "The top" is the canonical frame address: the caller's stack pointer.
enum rule_kind {
	RULE_NONE,    // There is none, or it needs another register.
	RULE_FROM_SP, // The top is sp + offset.
	RULE_FROM_FP, // The top is fp + offset.
	RULE_AT_FP,   // It is stored at fp + offset, and the caller's fp at fp: a realigned stack.
	RULE_SIGNAL,  // The interrupted registers are in a ucontext_t at sp + offset.
	RULE_RETURN_STUB, // See agent/wrap/open_calls.h.
	RULE_OUTERMOST,
};

struct rule {
	int32_t offset : 19; // In words.
	uint32_t
		fp_below_top : 8; // Where the caller's fp is saved, in words; 0 if it is unchanged.
	uint32_t kind : 3;
	uint32_t ours : 1; // The code is lateattach's, or a tool's.
	uint32_t unused : 1;
};

#define RULE_KIND_SHIFT 27
#define RULE_BITS 31
#define RULE_MAX_OFFSET ((1 << 18) - 1)
#define RULE_MAX_FP_BELOW_TOP 255
