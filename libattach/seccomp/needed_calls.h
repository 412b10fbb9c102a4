// Every system call that we make a target make: our own code's, and glibc's on our behalf.
#pragma once

#include <stddef.h>
#include <stdint.h>

// An argument that differs from one call to the next. No call accepts it as a real one.
#define ANY_ARGUMENT UINT64_MAX

// When a call is made.
enum {
	NEED_LOAD = 1 << 0,	 // By the borrowed thread or by ours.
	NEED_AGENT = 1 << 1,	 // By ours, for tools.
	NEED_HOOKS = 1 << 2,	 // By any thread, while tools run.
	NEED_OLD_GLIBC = 1 << 3, // As NEED_LOAD, before glibc 2.34.
	NEED_NEW_GLIBC = 1 << 4, // From 2.34.
	NEED_RSEQ = 1 << 5,	 // Where glibc has registered restartable sequences.
};

enum tolerance {
	MUST_WORK,
	MAY_FAIL,	// We do without, or report the failure.
	MAY_BE_MISSING, // glibc takes another way after ENOSYS.
};

struct needed_call {
	const char *name;
	long number;
	unsigned int when;
	enum tolerance tolerance;
	uint64_t args[6];
};

extern const struct needed_call needed_calls[];
extern const size_t needed_call_count;
