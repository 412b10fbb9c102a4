// For each line: starts many threads, then one that stays and whose id it says; and has the many
// exit one by one, from the oldest, over the next few milliseconds.
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "waits.h"

#define OLDER 300

static sem_t turns[OLDER + 1];

static void *exit_in_turn(void *turn)
{
	sem_wait(turn);
	sem_post((sem_t *)turn + 1);
	return NULL;
}

static void *stay(void *unused)
{
	printf("%ld\n", syscall(SYS_gettid));
	sem_post(&turns[0]);
	return sleep_for_ever(NULL);
}

int main(void)
{
	target_begin();
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 65536);
	for (char line[8]; fgets(line, sizeof(line), stdin);) {
		pthread_t threads[OLDER + 1];
		for (int i = 0; i <= OLDER; i++) {
			sem_init(&turns[i], 0, 0);
			CHECK(pthread_create(&threads[i], &attributes,
					     i < OLDER ? exit_in_turn : stay, &turns[i]) == 0);
		}
		for (int i = 0; i < OLDER; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
