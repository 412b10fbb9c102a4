// Threads and a library come and go without pause, beside threads that stay and say who they are.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "waits.h"

#define KEEPERS 8

static pthread_attr_t detached;
static sem_t introduced;

static void start(void *(*routine)(void *), void *argument)
{
	pthread_t thread;
	while (pthread_create(&thread, &detached, routine, argument) != 0)
		sched_yield();
}

static void *relay(void *unused)
{
	start(relay, NULL);
	return NULL;
}

static void *reload(void *path)
{
	for (;;) {
		void *handle = dlopen(path, RTLD_NOW);
		CHECK(handle && dlclose(handle) == 0);
	}
	return NULL;
}

static void *keeper(void *unused)
{
	printf("%ld %#lx\n", syscall(SYS_gettid), pthread_self());
	sem_post(&introduced);
	return sleep_for_ever(NULL);
}

int main(int argc, char **argv)
{
	target_begin();
	CHECK(argc == 2);
	sem_init(&introduced, 0, 0);
	pthread_attr_init(&detached);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	start(reload, argv[1]);
	for (int i = 0; i < KEEPERS; i++) {
		if (i % 4 == 0)
			start(relay, NULL);
		start(keeper, NULL);
		sem_wait(&introduced);
	}
	return echo();
}
