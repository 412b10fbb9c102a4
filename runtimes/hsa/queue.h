// A queue that we watch, as queues.c and packets.c share it.
#pragma once

#include "runtimes/hsa/flights.h"

// Packets whose indices a thread has taken, and that we have yet to read.
struct reservation {
	uint64_t first, count;
	struct gpu_cause cause;
	struct reservation *next;
};

struct queue_watch {
	_Atomic uint64_t handle; // 0 if this place is free. It changes only under the lock.
	_Atomic uint32_t lock;
	struct aql_queue *shared;
	uint64_t number; // The runtime's own, which it never gives to another.
	int64_t id, agent_id;
	_Atomic uint64_t proxy_doorbell; // Unlike the hardware's, it does not name its queue.
	_Atomic bool used;		 // A call of the program's has named it.
	struct track track;
	bool is_new;   // We saw it made, with kernel times wanted.
	bool profiles; // We have made the firmware keep times.
	bool guarded;  // Its producers ask the API how far the GPU has read.

	_Atomic uint64_t cursor; // We have read every packet before it.
	uint64_t announced;	 // The program has rung for every packet before it,
	uint64_t forwarded;	 // and the GPU has heard of every one before this.
	struct reservation *reservations;
};

// Returns it locked; or NULL if it is not watched, or the call is not the program's. A queue that
// is met for the first time is watched from here on.
struct queue_watch *queue_lock(uint64_t handle);
// Likewise, if that signal is a doorbell.
struct queue_watch *queue_lock_by_doorbell(uint64_t signal);
void queue_unlock(struct queue_watch *queue);
// Whether we may put signals in its packets, and hold back its doorbell for that.
bool queue_is_timed(struct queue_watch *queue);

// These are in packets.c, and need the queue's lock.

// Reads what can be read, and rings for it. Returns whether anything is left.
bool packets_catch_up(struct queue_watch *queue);
// Drops the reservations. If `alive`, it rings what has been held back.
void packets_let_go(struct queue_watch *queue, bool alive);
