// The main thread exits, and leaves a worker that says its handle.
#include <pthread.h>
#include <sys/syscall.h>

#include "waits.h"

static void *outlive(void *leader)
{
	pthread_join((pthread_t)leader, NULL);
	printf("%#lx\n", pthread_self());
	exit(echo());
}

int main(void)
{
	target_begin();
	pthread_t worker;
	CHECK(pthread_create(&worker, NULL, outlive, (void *)pthread_self()) == 0);
	// pthread_exit would load the host's libgcc_s, which an older glibc cannot.
	return (int)syscall(SYS_exit, 0);
}
