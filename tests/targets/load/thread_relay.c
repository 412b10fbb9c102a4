// usage: thread_relay stays|leaves
//
// Each thread works for a moment, starts a successor and exits. The main thread either waits or
// exits too. When the input ends, the program says "sound" and exits.
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "target.h"

#define RELAYS 2

static _Atomic int relays_running = RELAYS;

static void *run_leg(void *unused);

static void hand_over(void)
{
	pthread_t successor;
	CHECK(pthread_create(&successor, NULL, run_leg, NULL) == 0);
}

static void *run_leg(void *unused)
{
	CHECK(pthread_detach(pthread_self()) == 0);
	for (volatile int work = 0; work < 100000; work++)
		continue;
	if (poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, 0) == 0) {
		hand_over();
	} else if (--relays_running == 0) {
		puts("sound");
		exit(0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_begin();
	for (int i = 0; i < RELAYS; i++)
		hand_over();
	puts("ready");
	if (strcmp(argv[1], "leaves") == 0)
		pthread_exit(NULL);
	pause();
	return 1;
}
