// What a member needs done by reading its process: probes, a snapshot, or finding that it has
// ended.
#pragma once

#include "libattach/watch/member.h"

#define SNAPSHOT_PERIOD_NS (25 * NS_PER_MS)

// Does what can be done now. `periodic` is for the work that comes round each SNAPSHOT_PERIOD_NS.
void attend(struct member *member, bool periodic);

// Whether it waits for its process to get further, and is to be attended again soon.
bool attend_is_waiting(const struct member *member);
