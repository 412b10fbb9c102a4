// The hub: the daemon's first process. It listens, knows who is asking, and has workers do the
// rest. It reads nothing of a target's but what the kernel says in /proc, and never waits for
// anyone.
#pragma once

#include <stdint.h>
#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "daemon/identity.h"

// For each user.
struct quotas {
	size_t connections, targets, persistent, watches;
};

struct hub {
	sd_event *event;
	struct quotas quotas;
	struct identity identity; // Our own.
	int state_directory;
	struct rules *rules;
	int64_t last_call, last_stream;
	LIST_HEAD(, connection) connections;
	LIST_HEAD(, worker) workers;
	LIST_HEAD(, order) orders;
	TAILQ_HEAD(, hub_stream) streams;
	sd_event_source *restore_timer;
	uint64_t restore_pause_us;
};
