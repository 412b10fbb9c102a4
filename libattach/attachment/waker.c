#include "libattach/attachment/waker.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libattach/base/clock.h"
#include "libattach/base/thread.h"

#define TICK_NS (100 * NS_PER_MS)
// Each wake costs a thread of the target a system call, so records get this long to gather.
#define SHORTEST_GAP_NS (500 * NS_PER_US)
#define HURRIED_TICK_NS NS_PER_MS

// Not a robust pthread mutex, whose links would lie in memory that the target can write.
static void become_reader(struct waker *waker)
{
	struct robust_list *entry = &waker->robust_entry;
	entry->next = &waker->robust_head.list;
	waker->robust_head = (struct robust_list_head){
		.list.next = entry,
		.futex_offset = (long)((uintptr_t)&waker->channel->reader - (uintptr_t)entry),
	};
	syscall(SYS_set_robust_list, &waker->robust_head, sizeof(waker->robust_head));
	waker->channel->reader = (uint32_t)gettid();
}

static void *run(void *context)
{
	struct waker *waker = context;
	_Atomic uint32_t *wakeups = &waker->channel->wakeups;
	uint32_t seen = *wakeups;
	become_reader(waker);
	sem_post(&waker->started);
	for (int64_t last_ns = 0; !waker->quitting; last_ns = clock_now_ns()) {
		struct timespec tick = { 0, waker->hurried ? HURRIED_TICK_NS : TICK_NS };
		syscall(SYS_futex, wakeups, FUTEX_WAIT, seen, &tick);
		int64_t early_ns = last_ns + SHORTEST_GAP_NS - clock_now_ns();
		if (early_ns > 0 && !waker->quitting)
			clock_sleep_ns(early_ns);
		seen = *wakeups;
		eventfd_write(waker->eventfd, 1);
	}
	return NULL;
}

struct latt_error *waker_start(struct waker *waker, struct channel *channel, int eventfd)
{
	*waker = (struct waker){ .channel = channel, .eventfd = eventfd };
	sem_init(&waker->started, 0, 0);
	struct latt_error *error = thread_create(run, waker, &waker->thread);
	if (error)
		waker->channel = NULL;
	while (!error && sem_wait(&waker->started) < 0)
		;
	return error;
}

static void nudge(struct waker *waker)
{
	waker->channel->wakeups++;
	syscall(SYS_futex, &waker->channel->wakeups, FUTEX_WAKE, 1);
}

void waker_stop(struct waker *waker)
{
	if (!waker->channel)
		return;
	waker->quitting = true;
	nudge(waker);
	pthread_join(waker->thread, NULL);
	sem_destroy(&waker->started);
	waker->channel = NULL;
}

void waker_hurry(struct waker *waker)
{
	if (!atomic_exchange(&waker->hurried, true))
		nudge(waker);
}
