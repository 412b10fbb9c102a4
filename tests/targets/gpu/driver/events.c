// The driver's events, on which the runtime sleeps until a signal changes.
#include "driver.h"

#include <errno.h>
#include <pthread.h>

static struct event {
	uint64_t times_set;
	unsigned waiters;
	bool used;
	bool auto_reset;
	bool is_set;
} events[KFD_SIGNAL_EVENT_LIMIT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

int event_create(struct kfd_ioctl_create_event_args *args)
{
	pthread_mutex_lock(&lock);
	uint32_t id = 1;
	while (id < KFD_SIGNAL_EVENT_LIMIT && (events[id].used || events[id].waiters))
		id++;
	if (id < KFD_SIGNAL_EVENT_LIMIT)
		events[id] = (struct event){ .used = true, .auto_reset = args->auto_reset };
	pthread_mutex_unlock(&lock);
	args->event_id = args->event_slot_index = args->event_trigger_data = id;
	args->event_page_offset = 4096; // With 0, the runtime gives its signals no mailbox.
	return id < KFD_SIGNAL_EVENT_LIMIT ? 0 : ENOSPC;
}

int event_destroy(uint32_t id)
{
	pthread_mutex_lock(&lock);
	events[id].used = false;
	pthread_mutex_unlock(&lock);
	return 0;
}

// As in the kernel, an event that resets itself wakes all who wait, and stays set if none does.
int event_set(uint32_t id, bool value)
{
	pthread_mutex_lock(&lock);
	struct event *event = &events[id];
	event->is_set = value && !(event->auto_reset && event->waiters);
	event->times_set += value;
	if (event->waiters)
		pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	return 0;
}

// From version 1.14 a waiter may give the age, counted from 1, at which it last saw the event.
// Without that, ROCr 6 by itself now and then misses a wake-up, and hangs as it destroys a queue.
static uint64_t *age_in(struct kfd_event_data *asked)
{
	return (uint64_t *)asked;
}

int event_wait(struct kfd_ioctl_wait_events_args *args)
{
	struct kfd_event_data *asked = (void *)args->events_ptr;
	uint32_t count = args->num_events;
	uint64_t end_ns = clock_ns(CLOCK_REALTIME) + args->timeout * UINT64_C(1000000);
	struct timespec end = { (time_t)(end_ns / 1000000000), (long)(end_ns % 1000000000) };
	uint64_t before[count + 1];

	pthread_mutex_lock(&lock);
	for (uint32_t i = 0; i < count; i++) {
		struct event *event = &events[asked[i].event_id];
		before[i] = event->times_set - event->is_set;
		uint64_t age = *age_in(&asked[i]);
		if (age && age != event->times_set + 1)
			before[i] = event->times_set - 1;
		event->is_set &= !event->auto_reset;
		event->waiters++;
	}
	bool done;
	do {
		uint32_t set = 0;
		for (uint32_t i = 0; i < count; i++)
			set += events[asked[i].event_id].times_set != before[i];
		done = args->wait_for_all ? set == count : set > 0;
	} while (!done && pthread_cond_timedwait(&changed, &lock, &end) != ETIMEDOUT);
	for (uint32_t i = 0; i < count; i++) {
		struct event *event = &events[asked[i].event_id];
		event->waiters--;
		if (done && *age_in(&asked[i]))
			*age_in(&asked[i]) = event->times_set + 1;
	}
	pthread_mutex_unlock(&lock);
	args->wait_result = done ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
	return 0;
}
