// The hub's side of its workers: one for each identity and target, which goes when it has been
// idle.
#pragma once

#include "daemon/hub/hub.h"

struct worker {
	LIST_ENTRY(worker) link;
	struct hub *hub;
	struct identity identity;
	pid_t target;
	int target_pidfd;
	int control;
	sd_event_source *io, *child, *idle;
	int64_t generation; // That of its streams, which may share their numbered events.
	size_t uses;	    // Its orders and streams.
	size_t finishing;   // Of those, the orders that have only their last reply to write.
};

// Finds or starts the one for the process that has the thread `pid`. Returns a failure, or NULL.
struct json_object *workers_get(struct hub *hub, const struct identity *identity, pid_t pid,
				struct worker **ret);

void worker_hold(struct worker *worker);
void worker_release(struct worker *worker);

// Ends it, and tells nobody.
void worker_destroy(struct worker *worker);
