// Thread ids in events, from the target's PID namespace to the caller's. A thread's exit is read
// when /proc has forgotten it, so ids are remembered.
#pragma once

#include "libattach/process/process.h"

struct tid_map {
	const struct latt_process *process;
	void *tree;
};

void tid_map_init(struct tid_map *map, const struct latt_process *process);
void tid_map_deinit(struct tid_map *map);

// A thread that ended before its start was read gets LATT_UNKNOWN.
void tid_map_translate(struct tid_map *map, struct latt_event *event);
