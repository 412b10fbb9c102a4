// Where each rank of a group runs.
#pragma once

#include "cli/merge/parts.h"

struct host_process {
	uint32_t rank, pid;
	char *core; // The CPUs of the one core that it is pinned to; or NULL.
};

struct host {
	char *name; // Or NULL.
	size_t count;
	struct host_process *processes;
};

// Zeros are none.
struct hosts {
	struct records records;
};

void hosts_deinit(struct hosts *hosts);
void hosts_add(struct hosts *hosts, const char *name, uint32_t rank, uint32_t pid,
	       const char *core);
// By name, each with its processes by rank. NULL ends them. To be freed.
struct host **hosts_in_order(struct hosts *hosts);

// [{"host", "ranks": [], "pids": [], "cores": []}]: columns, since there can be very many. The last
// is there only if some rank is pinned.
struct json_object *hosts_write(struct hosts *hosts);
bool hosts_are_valid(struct json_object *list);
void hosts_read(struct hosts *hosts, struct json_object *list);
