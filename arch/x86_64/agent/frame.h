// A call as intercept.S has saved it. A change to it takes effect.
#pragma once

#include <stdint.h>

struct call_frame {
	uint64_t arguments[6];
	uint64_t result; // Before the call, the number of vector arguments.
	uint64_t static_chain;
	uint64_t frame_pointer;
	void *return_address;
};

// The last word of the padding in glibc's TCB, which no version since 2.17 reads or writes.
#define ARCH_THREAD_WORD 0x2b8

// A call as tracers.S has saved it. It has more arguments than any function of a GPU's API, and
// structures that go by value lie in the same places. Those that a function lacks are what the
// registers and its caller's stack happen to hold, and so must only be read.
struct traced_frame {
	uint64_t registers[6];
	uint64_t index;
	void *return_address;
	struct traced_stack {
		uint64_t words[12];
	} stack;
};

// Both result registers, the first in the low half. A struct of two would be passed through memory,
// in a way that stalls.
typedef unsigned __int128 traced_result;

static inline traced_result traced_frame_call(const struct traced_frame *frame,
					      const double floats[4], void *function)
{
	typedef uint64_t word;
	traced_result (*typed)(word, word, word, word, word, word, struct traced_stack, double,
			       double, double, double) = function;
	const word *r = frame->registers;
	return typed(r[0], r[1], r[2], r[3], r[4], r[5], frame->stack, floats[0], floats[1],
		     floats[2], floats[3]);
}
