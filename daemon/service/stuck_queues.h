// The GPU queues that a process waits for, as a part of Stacks.
#pragma once

#include <lateattach/lateattach.h>

#include "proto/json.h"

// For a reply that has its `incomplete`. It may take a fifth of a second.
void reply_add_stuck_queues(struct json_object *reply, struct latt_process *process,
			    const struct latt_stacks *stacks);
