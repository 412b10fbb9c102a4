// Says "ready". After a line of input it keeps its CPU until the next, as a poll-mode driver does,
// and then says "ok". With an argument it has a second thread, which sleeps.
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "target.h"

// It must not keep a CPU from the machine for good, if its test dies.
#define LIFETIME_S 60

static void *sleep_on(void *unused)
{
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	target_begin();
	alarm(LIFETIME_S);
	pthread_t thread;
	CHECK(argc == 1 || pthread_create(&thread, NULL, sleep_on, NULL) == 0);
	for (puts("ready"); getchar() == '\n'; puts("ok")) {
		for (puts("polling"); !poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0);)
			for (volatile int work = 0; work < 100000; work++)
				;
		CHECK(getchar() == '\n');
	}
	return 0;
}
