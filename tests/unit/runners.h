// Threads that call one function without pause, while a test changes what lies under them.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "tests/unit/unit.h"

struct runners {
	void (*step)(void);
	_Atomic bool stop;
	_Atomic uint64_t steps;
	pthread_t threads[2];
};

static inline void *runners_run(void *context)
{
	struct runners *runners = context;
	while (!runners->stop) {
		runners->step();
		if (++runners->steps % 1024 == 0)
			sched_yield();
	}
	return NULL;
}

static inline void runners_start(struct runners *runners)
{
	FOR_EACH (thread, runners->threads, ARRAY_SIZE(runners->threads))
		assert_int_equal(pthread_create(thread, NULL, runners_run, runners), 0);
}

static inline void runners_stop(struct runners *runners)
{
	runners->stop = true;
	FOR_EACH (thread, runners->threads, ARRAY_SIZE(runners->threads))
		assert_int_equal(pthread_join(*thread, NULL), 0);
}
