// The board: where a followed process, or a child of it, says that it needs the engine, and waits.
// It lies in the first page of the channel, which alone is also mapped so that children share it.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define BOARD_PLACES 64

enum notice_state {
	NOTICE_FREE,
	NOTICE_RESERVED, // The target is filling it in. For a fork, that ends in the child.
	NOTICE_POSTED,
	NOTICE_TAKEN,	  // From here on, only the engine frees it.
	NOTICE_GO,	  // The exec may take place.
	NOTICE_WITHDRAWN, // It has failed, or the thread has tired of waiting.
	NOTICE_STATES = 8,
};

enum notice_kind {
	NOTICE_FORK = 1,
	NOTICE_EXEC,
};

struct notice {
	// A futex: the state, plus NOTICE_STATES for each time that the place has been freed.
	_Atomic uint32_t word;
	uint32_t kind;
	int32_t pid, tid; // Of who waits, in its own numbering.
	int64_t time_ns;
	uint64_t path; // The address of an exec's.
};

struct board {
	uint64_t token; // Those who wait show it in their hold.
	int64_t patience_ns;
	_Atomic uint64_t missed; // Forks and execs that went ahead unheard.
	_Atomic uint32_t
		stalled; // One of them waited in vain, and the engine has not looked since.
	struct notice notices[BOARD_PLACES];
};

// Work that has been taken involves several waits on the process.
#define TAKEN_PATIENCE_FACTOR 4

static inline enum notice_state notice_state(uint32_t word)
{
	return word % NOTICE_STATES;
}

static inline uint32_t notice_with_state(uint32_t word, enum notice_state state)
{
	return word - word % NOTICE_STATES + state + (state == NOTICE_FREE ? NOTICE_STATES : 0);
}
