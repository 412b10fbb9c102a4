// Creates and joins short-lived threads without pause.
#include <pthread.h>

#include "hostile/hostile.h"

#define THREADS 4

static __thread int visits;

static void *echo(void *argument)
{
	CHECK(visits++ == 0);
	return argument;
}

void hostile_begin(void)
{
}

void hostile_step(void)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, echo, &threads[i]) == 0);
	for (int i = 0; i < THREADS; i++) {
		void *result;
		CHECK(pthread_join(threads[i], &result) == 0 && result == &threads[i]);
	}
}
