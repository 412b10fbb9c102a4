// What the task iterator and the engine say to each other.
#pragma once

#include "bpf/watch.h"

#define MAX_SAVED_WORDS 40

// The one value in `guard`.
struct registers_guard {
	uint64_t is_on;
	struct watch_grant grant;
};

// As they were when the thread last entered the kernel.
struct saved_registers {
	uint64_t words[MAX_SAVED_WORDS]; // struct pt_regs, with which ptrace's registers begin too.
	uint64_t on_cpu;
};
