// Waits in epoll_wait, which the kernel does not restart after a stop, for a timeout each time.
#include <errno.h>
#include <sys/epoll.h>
#include <time.h>

#include "hostile/hostile.h"

#define TIMEOUT_MS 20
// A busy machine wakes us late too, so smaller delays are not counted.
#define NOISE_MS 5

static int poller;

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void hostile_begin(void)
{
	poller = epoll_create1(0);
	CHECK(poller >= 0);
}

void hostile_step(void)
{
	struct epoll_event event;
	double start_ms = now_ms();
	int result = epoll_wait(poller, &event, 1, TIMEOUT_MS);
	if (result < 0 && errno == EINTR) {
		board->leaked_eintr++;
		return;
	}
	double waited_ms = now_ms() - start_ms;
	CHECK(result == 0 && waited_ms >= TIMEOUT_MS);
	board->stretched_timeouts += waited_ms > TIMEOUT_MS + NOISE_MS;
}
