// latt_every(). All of this is for the control thread.
#pragma once

#include <lateattach/tool.h>

struct tick {
	latt_deferred *function;
	void *context;
	int64_t interval_ns, due_ns;
};

int ticks_request(struct latt_tool *handle, int64_t interval_ms, latt_deferred *function,
		  void *context);
void ticks_run(void);
// The earlier of `deadline_ns` and the next tick, where 0 is never.
int64_t ticks_limit(int64_t deadline_ns);
