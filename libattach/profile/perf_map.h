// The names that a JIT compiler gives its code, in /tmp/perf-PID.map.
#pragma once

#include "libattach/base/pool.h"
#include "libattach/process/process.h"

// Zeros are an empty map.
struct perf_map {
	bool is_open;
	int fd;
	off_t offset; // Of the first line that has not been read.
	size_t count, sorted;
	struct perf_map_entry *entries; // The first `sorted` are by address.
	uint64_t longest;
	struct pool names;
};

void perf_map_deinit(struct perf_map *map);

// Reads what has been added. `process` may be NULL, if it has gone.
void perf_map_update(struct perf_map *map, const struct latt_process *process);

// The latest name for that address, or NULL.
const char *perf_map_find(const struct perf_map *map, uint64_t address);
