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
