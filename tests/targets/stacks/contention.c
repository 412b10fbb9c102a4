// Threads that fight for one mutex. Seen at different moments, each seems to wait for another.
#include "named.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *fight(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&lock);
		usleep(1);
		pthread_mutex_unlock(&lock);
		usleep(1);
	}
}

int main(void)
{
	target_begin();
	for (int i = 0; i < 4; i++)
		start_named("fighter", fight, NULL);
	return serve();
}
