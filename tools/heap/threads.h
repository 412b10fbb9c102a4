// What the wrappers keep for each thread. A call of latt_thread_data() would cost more than all the
// rest of a malloc() that is not sampled, so most threads have a seat in a table instead.
//
// A seat belongs for good to one thread pointer, which no two living threads share. A thread whose
// seat is taken falls back on latt_thread_data().
#pragma once

#include "tools/heap/sampling.h"

#define SEAT_BITS 12

struct thread {
	const void *last_block; // What a wrapper has just dealt with.
	struct sampler sampler;
};

extern struct seat {
	_Alignas(64) struct thread thread;
	_Atomic uintptr_t owner;
} thread_seats[1 << SEAT_BITS];

static inline struct seat *seat_of(uintptr_t self)
{
	return &thread_seats[address_hash(self) >> (64 - SEAT_BITS)];
}

// The calling thread's, if it has its seat; else NULL.
static inline struct thread *thread_if_seated(void)
{
	uintptr_t self = (uintptr_t)__builtin_thread_pointer();
	struct seat *seat = seat_of(self);
	return atomic_load_explicit(&seat->owner, memory_order_relaxed) == self ? &seat->thread
										: NULL;
}

// The calling thread's. NULL if it has no seat, and the tool has finished.
struct thread *thread_get(void);

// For a new run of the tool.
void threads_begin(void);
