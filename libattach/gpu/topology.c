#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/gpu/gpu.h"
#include "libattach/process/files.h"

#define NODES "/sys/devices/virtual/kfd/kfd/topology/nodes"
#define MAX_NODES 1024
#define MAX_BANKS 16
#define MAX_FILE_SIZE (64 << 10)
#define HEAP_PUBLIC 1
#define HEAP_PRIVATE 2

// A negative `bank` is the node itself.
static char *read_properties(const struct latt_process *process, int node, int bank)
{
	char path[128];
	if (bank < 0)
		snprintf(path, sizeof(path), NODES "/%d/properties", node);
	else
		snprintf(path, sizeof(path), NODES "/%d/mem_banks/%d/properties", node, bank);
	AUTO_CLOSE int fd = files_open(process, path);
	size_t size;
	return fd < 0 ? NULL : file_read_all(fd, MAX_FILE_SIZE, &size);
}

// In lines of "name value". -1 if it is not there.
static int64_t property(const char *text, const char *name)
{
	size_t length = strlen(name);
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, name, length) == 0 && line[length] == ' ')
			return strtoll(line + length, NULL, 10);
	}
	return -1;
}

static int64_t memory_bytes(const struct latt_process *process, int node)
{
	int64_t total = LATT_UNKNOWN;
	for (int bank = 0; bank < MAX_BANKS; bank++) {
		AUTO_FREE char *text = read_properties(process, node, bank);
		if (!text)
			break;
		int64_t heap = property(text, "heap_type"), size = property(text, "size_in_bytes");
		if ((heap == HEAP_PUBLIC || heap == HEAP_PRIVATE) && size >= 0 &&
		    size < INT64_MAX / MAX_BANKS)
			total = (total == LATT_UNKNOWN ? 0 : total) + size;
	}
	return total;
}

static void describe(const char *text, struct pool *pool, struct latt_gpu_agent *ret)
{
	char buffer[64];
	int64_t version = property(text, "gfx_target_version");
	snprintf(buffer, sizeof(buffer), "gfx%ld%lx%lx", version / 10000, version / 100 % 100,
		 version % 100);
	ret->name = version > 0 ? pool_copy_text(pool, buffer) : NULL;

	int64_t domain = property(text, "domain"), place = property(text, "location_id");
	snprintf(buffer, sizeof(buffer), "%04lx:%02lx:%02lx.%lx", domain, place >> 8 & 0xff,
		 place >> 3 & 0x1f, place & 7);
	ret->device = domain >= 0 && place >= 0 ? pool_copy_text(pool, buffer) : NULL;

	int64_t per_unit = property(text, "simd_per_cu");
	ret->compute_units = per_unit > 0 ? property(text, "simd_count") / per_unit : LATT_UNKNOWN;
}

const char *gpu_read_agents(const struct latt_process *process, struct pool *pool,
			    struct latt_gpu *gpu)
{
	for (int node = 0; node < MAX_NODES; node++) {
		errno = 0;
		AUTO_FREE char *text = read_properties(process, node, -1);
		// The driver hides a GPU that the reader's cgroup may not use.
		if (!text && errno == EPERM)
			continue;
		if (!text)
			return node ? NULL : "AMD's driver shows no topology in the process's /sys";
		if (property(text, "simd_count") <= 0)
			continue;
		struct latt_gpu_agent *agent =
			POOL_APPEND(pool, gpu->agents, gpu->agent_count, struct latt_gpu_agent);
		if (!agent)
			break;
		agent->node = node;
		agent->memory_bytes = memory_bytes(process, node);
		describe(text, pool, agent);
	}
	return NULL;
}
