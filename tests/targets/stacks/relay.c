// Threads pass one token round, some spinning for it and some sleeping. So at any instant at most
// one of them is in with_token().
#include <semaphore.h>

#include "named.h"

#define RUNNERS 4

static sem_t turns[RUNNERS];

static KEPT void with_token(void)
{
	for (int i = 0; i < 200000; i++)
		STAY();
}

static void *run(void *mine)
{
	sem_t *turn = mine;
	for (long index = turn - turns;; sem_post(&turns[(index + 1) % RUNNERS])) {
		while ((index ? sem_wait(turn) : sem_trywait(turn)) != 0)
			continue;
		with_token();
	}
	return NULL;
}

int main(void)
{
	target_begin();
	for (int i = 0; i < RUNNERS; i++)
		CHECK(sem_init(&turns[i], 0, i == 0) == 0);
	for (int i = 0; i < RUNNERS; i++)
		start_named("runner", run, &turns[i]);
	return serve();
}
