// A member's threads and children. A thread's identity is its id, so one that both /proc and a
// record show is told once.
#pragma once

#include "libattach/watch/member.h"

// Each does nothing if that is how things are known to be.
void census_add(struct member *member, pid_t tid, uint64_t pthread, uint64_t start_routine,
		int64_t time_ns);
void census_remove(struct member *member, pid_t tid, int64_t time_ns);
void census_remove_all_but(struct member *member, pid_t tid);

// For a replay that is due: reads the threads as soon as records of them are coming. Those that
// turn out to have a record of their start are then told in its order, rather than replayed.
void census_call_roll(struct member *member);
void census_forget_roll(struct member *member);
// Whether the records up to the roll, if there is one, have been read.
bool census_roll_is_ready(const struct member *member);

// Merges the threads of the roll, or else those that /proc has now. Returns false if they cannot be
// read.
bool census_take_threads(struct member *member);

// If children are followed: tells of those that are new, and leaves them in `new_children`.
void census_take_children(struct member *member, bool replayed);
