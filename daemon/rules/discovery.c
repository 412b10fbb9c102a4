#include "daemon/rules/discovery.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "daemon/rules/connector.h"
#include "proto/macros.h"

// A new process is left alone for this long. By then a child that was forked only to exec has done
// so, and most short commands are over. The replay makes up for the wait.
#define SETTLE_US 50000
#define TIMER_SLACK_US 10000
// Without the connector. A crowded machine gets longer pauses, for the same share of a CPU.
#define SWEEP_PAUSE_US 1000000
#define SWEEP_PAUSE_PER_PROCESS_US 2000
#define QUEUE_SIZE 4096 // A power of two. Past it, a sweep finds the rest.
#define BATCH_SIZE 64	// Between batches, the event loop serves clients.

struct candidate {
	uint64_t due_us;
	pid_t pid;
};

struct discovery {
	sd_event *event;
	struct discovery_listener listener;
	int connector, deafness;
	sd_event_source *news, *queue_timer, *sweep_timer;
	DIR *sweep;
	uint64_t swept_count;
	bool sweep_again;
	size_t head, tail;
	struct candidate queue[QUEUE_SIZE];
};

static uint64_t now_us(const struct discovery *discovery)
{
	uint64_t now = 0;
	sd_event_now(discovery->event, CLOCK_MONOTONIC, &now);
	return now;
}

static void set_timer(sd_event_source *timer, uint64_t time_us)
{
	sd_event_source_set_time(timer, time_us);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

void discovery_sweep(struct discovery *discovery)
{
	discovery->sweep_again = discovery->sweep != NULL;
	set_timer(discovery->sweep_timer, 0);
}

static void end_sweep(struct discovery *discovery)
{
	closedir(discovery->sweep);
	discovery->sweep = NULL;
	uint64_t pause_us = discovery->swept_count * SWEEP_PAUSE_PER_PROCESS_US;
	if (discovery->sweep_again)
		discovery_sweep(discovery);
	else if (discovery->deafness)
		set_timer(discovery->sweep_timer,
			  now_us(discovery) + GREATER(pause_us, SWEEP_PAUSE_US));
}

static int on_sweep_timer(sd_event_source *timer, uint64_t time_us, void *context)
{
	struct discovery *discovery = context;
	if (!discovery->sweep) {
		discovery->sweep = opendir("/proc");
		discovery->swept_count = 0;
	}
	for (int i = 0; discovery->sweep && i < BATCH_SIZE; i++) {
		const struct dirent *entry = readdir(discovery->sweep);
		if (!entry) {
			end_sweep(discovery);
			return 0;
		}
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		discovery->swept_count += pid > 0;
		if (pid > 0)
			discovery->listener.found(discovery->listener.context, pid);
	}
	set_timer(timer, now_us(discovery) + (discovery->sweep ? 0 : SWEEP_PAUSE_US));
	return 0;
}

void discovery_suggest(struct discovery *discovery, pid_t pid)
{
	if (discovery->head - discovery->tail == QUEUE_SIZE) {
		discovery_sweep(discovery);
		return;
	}
	uint64_t due_us = now_us(discovery) + SETTLE_US;
	if (discovery->head == discovery->tail)
		set_timer(discovery->queue_timer, due_us);
	// A fork and the exec that follows it make one entry.
	if (discovery->head == discovery->tail ||
	    discovery->queue[(discovery->head - 1) % QUEUE_SIZE].pid != pid)
		discovery->queue[discovery->head++ % QUEUE_SIZE] =
			(struct candidate){ due_us, pid };
}

static int on_queue_timer(sd_event_source *timer, uint64_t time_us, void *context)
{
	struct discovery *discovery = context;
	for (int i = 0; discovery->tail != discovery->head; i++) {
		struct candidate next = discovery->queue[discovery->tail % QUEUE_SIZE];
		if (i == BATCH_SIZE || next.due_us > now_us(discovery)) {
			set_timer(timer, i == BATCH_SIZE ? now_us(discovery) : next.due_us);
			break;
		}
		discovery->tail++;
		discovery->listener.found(discovery->listener.context, next.pid);
	}
	return 0;
}

static int on_news(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct discovery *discovery = context;
	for (int i = 0; i < BATCH_SIZE; i++) {
		pid_t pid;
		enum connector_news news = connector_read(fd, &pid);
		if (news == CONNECTOR_NOTHING)
			break;
		if (news == CONNECTOR_BIRTH)
			discovery->listener.born(discovery->listener.context, pid);
		if (news == CONNECTOR_OVERRUN)
			discovery_sweep(discovery);
		else
			discovery_suggest(discovery, pid);
	}
	return 0;
}

static int add_sources(struct discovery *discovery)
{
	int result = sd_event_add_time(discovery->event, &discovery->queue_timer, CLOCK_MONOTONIC,
				       UINT64_MAX, TIMER_SLACK_US, on_queue_timer, discovery);
	if (result >= 0)
		result = sd_event_add_time(discovery->event, &discovery->sweep_timer,
					   CLOCK_MONOTONIC, 0, 1, on_sweep_timer, discovery);
	if (result >= 0 && !discovery->deafness)
		result = sd_event_add_io(discovery->event, &discovery->news, discovery->connector,
					 EPOLLIN, on_news, discovery);
	return result;
}

// The connector is open before the sweep starts, so no process falls between the two.
struct discovery *discovery_create(sd_event *event, struct discovery_listener listener)
{
	struct discovery *discovery = calloc(1, sizeof(*discovery));
	if (!discovery)
		return NULL;
	discovery->event = event;
	discovery->listener = listener;
	discovery->connector = connector_open();
	discovery->deafness = discovery->connector < 0 ? errno : 0;
	int result = add_sources(discovery);
	if (result >= 0)
		return discovery;
	discovery_destroy(discovery);
	errno = -result;
	return NULL;
}

void discovery_destroy(struct discovery *discovery)
{
	if (!discovery)
		return;
	sd_event_source_disable_unref(discovery->news);
	sd_event_source_disable_unref(discovery->queue_timer);
	sd_event_source_disable_unref(discovery->sweep_timer);
	if (discovery->connector >= 0)
		connector_close(discovery->connector);
	if (discovery->sweep)
		closedir(discovery->sweep);
	free(discovery);
}

int discovery_deafness(const struct discovery *discovery)
{
	return discovery->deafness;
}
