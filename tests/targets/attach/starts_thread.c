// A library whose constructor starts a thread that runs in it.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

char ballast[256 << 10]; // So that a few copies fill a gap.

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, idle, NULL))
		abort();
}
