// ROCr keeps no list of its queues, so they are sought where it puts them: at the start of a page.
#include <string.h>

#include "libattach/base/scope.h"
#include "libattach/core/aql.h"
#include "libattach/core/rocr_objects.h"
#include "libattach/gpu/gpu.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_QUEUES 4096
// Each has a mapping of its own, unless the runtime's guard pages are off and some have merged.
#define MAX_MERGED_SIZE (256 << 10)
#define MAX_PACKETS_SEARCHED 4096
#define READ_TRIES 10

// Only /proc/PID/mem reaches memory that the driver has mapped.
struct device_reader {
	struct reader reader;
	struct latt_process *process;
};

// Reading another device's registers could act on it.
static bool is_memory(const struct mapping *mapping)
{
	return mapping && mapping->writable &&
	       (!has_prefix(mapping->name, "/dev/") ||
		has_prefix(mapping->name, "/dev/dri/render"));
}

static bool read_device(const struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	struct latt_process *process = ((const struct device_reader *)reader)->process;
	const struct mapping *mapping = maps_find(process, address);
	return is_memory(mapping) && size <= mapping->end - address &&
	       pread(process->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

static const char *name_of_kernel(const struct latt_gpu *gpu, uint64_t address)
{
	FOR_EACH (code, gpu->code_objects, gpu->code_object_count)
		FOR_EACH (kernel, (*code)->kernels, (*code)->kernel_count)
			if ((*kernel)->address == address)
				return (*kernel)->name;
	return NULL;
}

static void read_packets(const struct reader *reader, const struct aql_queue *queue,
			 struct latt_gpu_queue *ret)
{
	static const char *const types[] = { "vendor",	    "unwritten", "kernel",
					     "barrier_and", "agent",	 "barrier_or" };
	ret->next = NULL;
	ret->oldest_packet = LATT_UNKNOWN;
	uint64_t waiting = queue->write_index > queue->read_index
				   ? LESSER(queue->write_index - queue->read_index, queue->size)
				   : 0;
	for (uint64_t i = 0; i < LESSER(waiting, MAX_PACKETS_SEARCHED); i++) {
		struct aql_packet packet;
		if (!READ_VALUE(reader, aql_slot(queue, queue->read_index + i), &packet))
			return;
		uint8_t type = aql_type_of(packet.header, &packet);
		if (!i && type < ARRAY_SIZE(types))
			ret->next = types[type];
		if (type == AQL_KERNEL) {
			ret->oldest_packet = (int64_t)(queue->read_index + i);
			ret->oldest_kernel.address = packet.kernel;
			return;
		}
	}
}

// The packets count only if the GPU has not moved on while we read them.
static void describe(const struct reader *reader, struct aql_queue *queue,
		     struct latt_gpu_queue *ret)
{
	for (int tries = 0; tries < READ_TRIES; tries++) {
		ret->size = queue->size;
		ret->read_index = (int64_t)queue->read_index;
		// It lies before the read index, and so was read earlier.
		ret->write_index = (int64_t)GREATER(queue->write_index, queue->read_index);
		read_packets(reader, queue, ret);
		if (aql_queue_kind(reader, ret->handle, queue) != AQL_HARDWARE)
			break;
		if ((int64_t)queue->read_index == ret->read_index)
			return;
	}
	ret->next = NULL;
	ret->oldest_packet = LATT_UNKNOWN;
}

static int64_t node_of(const struct reader *reader, uint64_t handle, const struct latt_gpu *gpu)
{
	int64_t node =
		rocr_node_of(reader, rocr_agent_of(reader, rocr_queue_object(reader, handle)));
	FOR_EACH (agent, gpu->agents, gpu->agent_count)
		if ((*agent)->node == node || gpu->agent_count == 1)
			return (*agent)->node;
	return LATT_UNKNOWN;
}

const char *gpu_read_queues(struct latt_process *process, struct pool *pool, struct latt_gpu *gpu)
{
	const struct device_reader device = { { read_device }, process };
	const struct maps *maps = maps_get(process);
	if (!maps)
		return "its mappings cannot be read, so its queues are unknown";
	bool all_placed = true;
	FOR_EACH (mapping, maps->mappings, maps->count) {
		uint64_t size = mapping->end - mapping->start;
		if (size > MAX_MERGED_SIZE || (mapping->inode && size > CPU_PAGE_SIZE))
			continue;
		for (uint64_t page = mapping->start; page < mapping->end; page += CPU_PAGE_SIZE) {
			struct aql_queue found;
			if (aql_queue_kind(&device.reader, page, &found) != AQL_HARDWARE)
				continue;
			if (gpu->queue_count == MAX_QUEUES)
				return "it has more than the limit of 4,096 queues";
			struct latt_gpu_queue *queue = POOL_APPEND(
				pool, gpu->queues, gpu->queue_count, struct latt_gpu_queue);
			if (!queue)
				return NULL;
			queue->handle = page;
			queue->node = node_of(&device.reader, page, gpu);
			all_placed &= queue->node != LATT_UNKNOWN;
			describe(&device.reader, &found, queue);
			if (queue->oldest_packet != LATT_UNKNOWN)
				queue->oldest_kernel.name =
					name_of_kernel(gpu, queue->oldest_kernel.address);
		}
	}
	return all_placed ? NULL : "the GPU of a queue cannot be found in the runtime's objects";
}
