// Threads of our own.
#pragma once

#include <pthread.h>

#include "libattach/base/error.h"

// The thread has all signals blocked, so that it takes none of the caller's. Returns 0 or an
// errno.
int thread_start(void *(*start)(void *), void *argument, pthread_t *ret);
// The same, for work that is to go on beside the caller's: it begins on another CPU.
int thread_start_apart(void *(*start)(void *), void *argument, pthread_t *ret);

static inline struct latt_error *thread_create(void *(*start)(void *), void *argument,
					       pthread_t *ret)
{
	int error = thread_start(start, argument, ret);
	return error ? error_from_errno(error, "cannot start a thread") : NULL;
}

// Whether one more thread could run just now without taking a CPU from anyone.
bool thread_has_idle_cpu(void);

// Calls `work` with each index below `count`, on a few threads at once if there are many.
struct thread_job {
	size_t count;
	void (*work)(void *context, size_t index);
	void *context;
	size_t extra_reads; // How many small reads of /proc each call makes, besides one.

	_Atomic size_t next;
	size_t started;
	pthread_t helpers[3];
};

// In between, the caller may do other things. Finishing does what is left, and may be repeated.
void thread_job_start(struct thread_job *job);
void thread_job_finish(struct thread_job *job);
