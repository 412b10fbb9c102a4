// Holds a lock of its own while it waits for input, and lets go of it once for each line. Built
// with -rdynamic, it offers that lock to lock_taker.c.
#include <pthread.h>

#include "target.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int waiting;

void register_plugin(void)
{
	waiting++;
	puts("waiting for the lock");
	CHECK(pthread_mutex_lock(&registry_lock) == 0);
	puts("registered");
	waiting--;
	CHECK(pthread_mutex_unlock(&registry_lock) == 0);
}

int main(void)
{
	target_begin();
	CHECK(pthread_mutex_lock(&registry_lock) == 0);
	for (puts("ready"); getchar() == '\n'; puts("ok")) {
		CHECK(pthread_mutex_unlock(&registry_lock) == 0);
		while (waiting)
			sched_yield();
		CHECK(pthread_mutex_lock(&registry_lock) == 0);
	}
	return 0;
}
