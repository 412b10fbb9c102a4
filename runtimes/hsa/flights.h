// Kernels and copies that the GPU has yet to finish, and their times.
//
// The firmware leaves a kernel's times in its completion signal. One with none gets a signal of
// ours. A signal of the program's we only read: at the latest as the program is about to reset it,
// use it again or destroy it, which it does through the API. One that several packets share holds
// only the last one's times, so those kernels get none.
#pragma once

#include "runtimes/hsa/hsa.h"

// Flights in the order in which they began: a queue's, or the copies.
struct track {
	const struct aql_queue *queue; // NULL for the copies.
	uint64_t agent;		       // 0 if times are not to be had.
	struct flight *first, *last;
	struct track *next; // Among those that have flights.
};

struct flight_plan {
	struct aql_packet *slot; // Where to put a signal of ours; NULL if it must stay as it is.
	uint64_t signal;	 // The program's.
	bool barrier;		 // All before it have ended when it starts.
	bool early;		 // The GPU cannot have seen it yet.
};

// It takes over the kernel's name and cause.
void flight_begin_kernel(struct track *track, struct gpu_kernel *kernel,
			 const struct flight_plan *plan);
// Before the runtime is asked for it. Returns a ticket for flight_cancel_copy().
uint64_t flight_begin_copy(struct gpu_copy *copy, uint64_t signal);
void flight_cancel_copy(uint64_t ticket);

// Before the program has the GPU complete a signal again; or, `for_good`, changes or destroys it.
void flights_release_signal(uint64_t signal, bool for_good);
// Until no other thread is in the callbacks for a flight that has ended.
void flights_await_reports(void);
// Reports what has ended at the track's front. Returns whether the track is then empty.
bool flights_advance(struct track *track);
// Before its queue is destroyed.
void flights_abandon(struct track *track);
// Reports all that has ended. Returns whether anything is still in flight.
bool flights_poll(void);
// Destroys the signals of ours that are not in use.
void flights_return_signals(void);
// As hsa_queues_forget().
void flights_forget(bool alive, bool inherited);
