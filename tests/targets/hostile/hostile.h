// A hostile target is runner.c and one file that defines these two functions.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "target.h"

#define MAX_WORKERS 8

// Shared with the harness, which so sees progress without making the target do anything else.
// tests/soak/target.py has the same layout.
struct board {
	_Atomic uint64_t rest; // Set by the harness: leave the loop.
	// What a stop may do to a blocked call.
	_Atomic uint64_t leaked_eintr, stretched_timeouts, short_transfers;
	_Atomic uint64_t longest_fork_ns; // The harness clears it.
	_Atomic uint64_t steps[MAX_WORKERS];
};

extern struct board *board;

// Runs once, before there are workers.
void hostile_begin(void);
// One turn of the loop, on each worker. It checks its own results.
void hostile_step(void);

// Loads a library, uses it and unloads it.
void use_plugin(void);
// As fork(), but the child dies with the caller.
pid_t fork_bound(void);
void expect_clean_exit(pid_t child);

// A timer at 10 kHz, and another process's numbered real-time signals and SIGWINCH. The end checks
// that each of those came once, in order. There must be just one worker.
void storm_begin(void);
void storm_end(void);
