// Allocations. ROCr cannot list them, but says of any address whether it lies in one.
#include "agent/base/own_maps.h"
#include "agent/gpu/gpu.h"
#include "agent/gpu/objects.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "proto/strings.h"
#include "runtimes/hsa/hsa.h"

#define POINTER_ALLOCATED 1
#define BLOCK_SIZE (2 << 20) // Small allocations are carved out of blocks of this size.

static int (*_Atomic next_amd_memory_pool_allocate)(uint64_t, size_t, uint32_t, uint64_t *);
static int (*_Atomic next_memory_allocate)(uint64_t, size_t, uint64_t *);
static int (*_Atomic next_amd_memory_pool_free)(uint64_t), (*_Atomic next_memory_free)(uint64_t);

// For a free part of a block, ROCr 5 gives the block; ROCr 6 does too, but with no type.
static struct hsa_pointer_info ask_about(uint64_t address)
{
	struct hsa_pointer_info info = { sizeof(info) };
	if (hsa.call.amd_pointer_info(address, &info, NULL, NULL, NULL) ||
	    address - info.address >= ALIGN_UP(info.bytes, CPU_PAGE_SIZE))
		return (struct hsa_pointer_info){ 0 };
	return info;
}

static void add(uint64_t address, uint64_t size, uint64_t agent, int64_t correlation,
		int64_t time_ns)
{
	gpu_object_add(hsa.runtime, &(struct latt_event){ LATT_EVENT_GPU_ALLOC, .time_ns = time_ns,
							  .gpu_object = {
								  .handle = address,
								  .size = (int64_t)size,
								  .agent = hsa_agent_id(agent),
								  .correlation = correlation,
							  } });
}

static int allocated(bool begun, int status, const uint64_t *address, size_t size)
{
	if (!status && hsa.following)
		add(*address, size, ask_about(*address).agent, gpu_correlation(), sys_now_ns());
	hsa_change_end(begun);
	return status;
}

static int wrap_amd_memory_pool_allocate(uint64_t pool, size_t size, uint32_t flags, uint64_t *ret)
{
	bool begun = hsa_change_begin();
	return allocated(begun, next_amd_memory_pool_allocate(pool, size, flags, ret), ret, size);
}

static int wrap_memory_allocate(uint64_t region, size_t size, uint64_t *ret)
{
	bool begun = hsa_change_begin();
	return allocated(begun, next_memory_allocate(region, size, ret), ret, size);
}

static int release(int (*next)(uint64_t), uint64_t address)
{
	bool begun = hsa_change_begin();
	gpu_object_remove(LATT_EVENT_GPU_ALLOC, address);
	int status = next(address);
	hsa_change_end(begun);
	return status;
}

static int wrap_amd_memory_pool_free(uint64_t address)
{
	return release(next_amd_memory_pool_free, address);
}

static int wrap_memory_free(uint64_t address)
{
	return release(next_memory_free, address);
}

const struct hsa_wrapper hsa_memory_wrappers[] = {
	HSA_WRAPPER(amd_memory_pool_allocate),
	HSA_WRAPPER(memory_allocate),
	HSA_WRAPPER(amd_memory_pool_free),
	HSA_WRAPPER(memory_free),
	{ 0 },
};

static bool is_carved(const struct hsa_pointer_info *info)
{
	for (uint64_t at = 0; info->bytes == BLOCK_SIZE && at < BLOCK_SIZE; at += CPU_PAGE_SIZE)
		if (ask_about(info->address + at).address != info->address)
			return true;
	return false;
}

// Whatever the driver maps begins a mapping. The runtime's own allocations cannot be told from the
// program's, so they are reported too.
static bool search(void *reader, const struct own_mapping *mapping)
{
	for (uint64_t at = mapping->start; at < mapping->end;) {
		struct hsa_pointer_info info = ask_about(at);
		if (!info.bytes)
			break;
		if (info.type != POINTER_ALLOCATED || info.address != at || is_carved(&info)) {
			// What the program has only locked may be very large, and has no parts.
			bool skip = info.type > POINTER_ALLOCATED;
			at = skip ? ALIGN_UP(info.address + info.bytes, CPU_PAGE_SIZE)
				  : at + CPU_PAGE_SIZE;
			continue;
		}
		add(at, info.bytes, info.agent, LATT_UNKNOWN, LATT_UNKNOWN);
		if (info.bytes <= CPU_PAGE_SIZE && mapping->writable &&
		    !has_prefix(mapping->name, "/dev/kfd"))
			hsa_queue_found(at, reader);
		at += ALIGN_UP(info.bytes, CPU_PAGE_SIZE);
	}
	return true;
}

void hsa_memory_survey(const struct careful_reader *careful)
{
	if (careful->memory >= 0)
		hsa_queues_check(&careful->reader);
	gpu_objects_mark(hsa.runtime, LATT_EVENT_GPU_ALLOC);
	bool walked = own_maps_walk(search, (void *)careful);
	if (walked)
		gpu_objects_sweep(hsa.runtime, LATT_EVENT_GPU_ALLOC);
	if (!walked || careful->memory < 0)
		gpu_note_gap("the process cannot read its own /proc, so old GPU queues and "
			     "allocations are missing");
}
