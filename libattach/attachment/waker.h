// A thread that stands for a channel's reader. It turns the channel's futex into a descriptor that
// can be polled, and its death, however that comes, tells the agent that the reader has gone.
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>

#include "libattach/base/error.h"
#include "proto/channel.h"

struct waker {
	struct channel *channel; // NULL unless it runs.
	int eventfd;
	pthread_t thread;
	sem_t started;
	_Atomic bool hurried, quitting;
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
};

// It adds to `eventfd` whenever the agent wakes the reader, and ten times a second besides.
struct latt_error *waker_start(struct waker *waker, struct channel *channel, int eventfd);
// The channel must still be mapped. It may be called on zeros.
void waker_stop(struct waker *waker);

// From now on it ticks every millisecond.
void waker_hurry(struct waker *waker);
