// Which queues there are.
#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/gpu/objects.h"
#include "agent/gpu/timing.h"
#include "libattach/core/rocr_objects.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "runtimes/hsa/queue.h"

#define MAX_QUEUES 1024
#define MASK_BITS 1024

static struct {
	_Atomic uint32_t lock; // For taking a place. It comes before a queue's own.
	_Atomic size_t count;  // No place from here on has been used.
	_Atomic bool any_proxy;
	struct queue_watch each[MAX_QUEUES];
} queues;

static int (*_Atomic next_queue_create)(uint64_t, uint32_t, uint32_t, void *, void *, uint32_t,
					uint32_t, uint64_t *);
static int (*_Atomic next_queue_destroy)(uint64_t);

static struct queue_watch *find(uint64_t handle)
{
	FOR_EACH (queue, queues.each, queues.count)
		if (queue->handle == handle)
			return queue;
	return NULL;
}

// Its packets from here on are reported. `gpu` is its agent, or 0.
static void watch(uint64_t handle, const struct reader *reader, uint64_t gpu, bool saw_made)
{
	struct aql_queue shared;
	enum aql_queue_kind kind =
		find(handle) ? AQL_NO_QUEUE : aql_queue_kind(reader, handle, &shared);
	// It has no number until it is all but made.
	if (!handle || !kind || shared.id == UINT64_MAX)
		return;
	struct latt_event birth = {
		LATT_EVENT_GPU_QUEUE_CREATE, .time_ns = saw_made ? sys_now_ns() : LATT_UNKNOWN,
		.gpu_object = { .handle = handle, .size = shared.size, .agent = hsa_agent_id(gpu) }
	};
	uint64_t id = gpu_object_add(hsa.runtime, &birth);

	sys_lock(&queues.lock);
	struct queue_watch *queue = find(0);
	if (!queue && queues.count < MAX_QUEUES)
		queue = &queues.each[queues.count++];
	if (!queue)
		gpu_note_gap("it has more than 1,024 GPU queues");
	if (queue && id && hsa.following && !find(handle)) {
		sys_lock(&queue->lock);
		queue->shared = (struct aql_queue *)handle;
		queue->number = shared.id;
		queue->id = (int64_t)id;
		queue->agent_id = birth.gpu_object.agent;
		// The profiler moves each signal to a barrier, whose times are not the kernel's.
		queue->track = (struct track){ queue->shared, kind == AQL_PROXY ? 0 : gpu };
		queue->proxy_doorbell = kind == AQL_PROXY ? shared.doorbell : 0;
		queues.any_proxy |= kind == AQL_PROXY;
		queue->is_new =
			saw_made && kind == AQL_HARDWARE && gpu_wants(LATT_EVENT_GPU_KERNEL);
		queue->profiles = queue->guarded = false;
		queue->used = false;
		queue->cursor = queue->announced = queue->forwarded = shared.write_index;
		queue->handle = handle;
		// Before its first packet, at which the firmware reads its properties.
		if (queue->is_new)
			queue_is_timed(queue);
		sys_unlock(&queue->lock);
	}
	sys_unlock(&queues.lock);
}

// The firmware reads a queue's properties only as it maps the queue. Setting the mask of compute
// units, to what it is already, has the driver map it again and changes nothing else.
static void remap(uint64_t handle, bool is_programs)
{
	// With these the runtime may have no mask to give, and asserts or gives an empty one.
	if (getenv("HSA_CU_MASK_SKIP_INIT") || (hsa.forgets_masks && getenv("HSA_CU_MASK")))
		return;
	uint32_t mask[MASK_BITS / 32];
	if (!(is_programs && hsa.forgets_masks) &&
	    !hsa.call.amd_queue_cu_get_mask(handle, MASK_BITS, mask))
		hsa.call.amd_queue_cu_set_mask(handle, MASK_BITS, mask);
}

bool queue_is_timed(struct queue_watch *queue)
{
	if (queue->proxy_doorbell)
		return gpu_is_serialising();
	if (!queue->is_new && !(gpu_flags() & LATT_GPU_OLD_QUEUES))
		return false;
	if (!queue->profiles && !(queue->shared->properties & AQL_QUEUE_PROFILING)) {
		hsa.call.amd_profiling_set_profiler_enabled(queue->handle, true);
		if (queue->shared->write_index && !queue->is_new)
			remap(queue->handle, true);
	}
	queue->profiles = true;
	return true;
}

static struct queue_watch *lock_known(uint64_t handle)
{
	struct queue_watch *queue = handle ? find(handle) : NULL;
	if (!queue)
		return NULL;
	sys_lock(&queue->lock);
	if (queue->handle == handle)
		return queue;
	sys_unlock(&queue->lock);
	return NULL;
}

// Reading is safer than asking, which ROCr 5 does not allow.
static uint64_t agent_of(uint64_t handle, const struct reader *reader)
{
	return rocr_agent_of(reader, rocr_queue_object(reader, handle));
}

static void adopt(uint64_t handle)
{
	struct aql_queue shared;
	enum aql_queue_kind kind = aql_queue_kind(&own_memory, handle, &shared);
	if (!kind)
		return;
	struct careful_reader careful = careful_reader_open();
	uint64_t object = rocr_queue_object(&careful.reader, handle);
	uint64_t gpu = rocr_agent_of(&careful.reader,
				     kind == AQL_PROXY ? rocr_queue_behind(&careful.reader, object)
						       : object);
	careful_reader_close(&careful);
	watch(handle, &own_memory, gpu, false);
}

// Only a queue that the program names may be changed. Any other may be in a hsa_queue_destroy()
// that began before our wrapper went in.
struct queue_watch *queue_lock(uint64_t handle)
{
	if (!handle || !hsa.following || !gpu_thread())
		return NULL;
	if (!find(handle))
		adopt(handle);
	struct queue_watch *queue = lock_known(handle);
	if (queue) {
		atomic_store_explicit(&queue->used, true, memory_order_relaxed);
		queue_is_timed(queue);
	}
	return queue;
}

struct queue_watch *queue_lock_by_doorbell(uint64_t signal)
{
	const struct aql_signal *doorbell = (const void *)signal;
	if (!doorbell)
		return NULL;
	if (aql_is_doorbell(doorbell->kind))
		return queue_lock(doorbell->queue);
	FOR_EACH (queue, queues.each, queues.any_proxy ? queues.count : 0) {
		uint64_t handle = queue->handle;
		// That of a queue whose end we missed may be another signal by now.
		if (handle && queue->proxy_doorbell == signal && queue->used)
			return queue_lock(handle);
	}
	return NULL;
}

void queue_unlock(struct queue_watch *queue)
{
	sys_unlock(&queue->lock);
}

// For a queue whose end we missed, as it was under way when we came. No call has named it since,
// so it has no flights.
static void drop_if_gone(uint64_t handle, const struct reader *reader)
{
	struct aql_queue shared;
	struct queue_watch *queue = lock_known(handle);
	if (!queue)
		return;
	bool gone = !queue->used &&
		    (!aql_queue_kind(reader, handle, &shared) || shared.id != queue->number);
	if (gone)
		queue->handle = 0;
	queue_unlock(queue);
	if (gone)
		gpu_object_remove(LATT_EVENT_GPU_QUEUE_CREATE, handle);
}

void hsa_queues_check(const struct reader *reader)
{
	FOR_EACH (queue, queues.each, queues.count)
		if (!queue->used)
			drop_if_gone(queue->handle, reader);
}

void hsa_queue_found(uint64_t handle, const struct reader *reader)
{
	struct aql_queue shared;
	if (find(handle) || aql_queue_kind(reader, handle, &shared) != AQL_HARDWARE)
		return;
	uint64_t proxy = rocr_proxy_of(reader, handle);
	watch(proxy ? proxy : handle, reader, agent_of(handle, reader), false);
}

static bool has_profiling(const struct queue_watch *queue, const struct reader *reader, bool on)
{
	struct aql_queue shared;
	return queue->handle && aql_queue_kind(reader, queue->handle, &shared) == AQL_HARDWARE &&
	       shared.id == queue->number && !!(shared.properties & AQL_QUEUE_PROFILING) == on;
}

// The runtime turns profiling on for the queues with which it copies, and so shows which those are.
// They last as long as it does. A queue of the program's that changes meanwhile is safe too, since
// its end would come through our wrapper, which waits for the survey.
bool hsa_queues_time_copies(const struct reader *reader, bool has_copied)
{
	bool was_off[MAX_QUEUES];
	size_t count = has_copied ? queues.count : 0;
	for (size_t i = 0; i < count; i++)
		was_off[i] = has_profiling(&queues.each[i], reader, false);
	if (hsa.call.amd_profiling_async_copy_enable(true))
		return false;
	for (size_t i = 0; i < count; i++)
		if (was_off[i] && has_profiling(&queues.each[i], reader, true))
			remap(queues.each[i].handle, false);
	return true;
}

bool hsa_queues_poll(void)
{
	bool again = false;
	FOR_EACH (queue, queues.each, queues.count) {
		// Its holder may be waiting for a kernel.
		if (!sys_try_lock(&queue->lock)) {
			again = true;
			continue;
		}
		again |= queue->handle && packets_catch_up(queue);
		sys_unlock(&queue->lock);
	}
	return again;
}

void hsa_queues_forget(bool alive, bool inherited)
{
	if (inherited)
		memset(&queues, 0, sizeof(queues));
	sys_lock(&queues.lock);
	FOR_EACH (queue, queues.each, queues.count) {
		sys_lock(&queue->lock);
		if (queue->handle)
			packets_let_go(queue, alive);
		queue->handle = 0;
		sys_unlock(&queue->lock);
	}
	sys_unlock(&queues.lock);
}

static int wrap_queue_create(uint64_t owner, uint32_t size, uint32_t type, void *callback,
			     void *data, uint32_t private_bytes, uint32_t group_bytes,
			     uint64_t *ret)
{
	bool begun = hsa_change_begin();
	int status = next_queue_create(owner, size, type, callback, data, private_bytes,
				       group_bytes, ret);
	if (!status && hsa.following) {
		drop_if_gone(*ret, &own_memory);
		watch(*ret, &own_memory, owner, true);
	}
	hsa_change_end(begun);
	return status;
}

static int wrap_queue_destroy(uint64_t handle)
{
	bool begun = hsa_change_begin();
	struct queue_watch *queue = lock_known(handle);
	if (queue) {
		packets_catch_up(queue);
		packets_let_go(queue, true);
		flights_abandon(&queue->track);
		queue->handle = 0;
		queue_unlock(queue);
		gpu_object_remove(LATT_EVENT_GPU_QUEUE_CREATE, handle);
	}
	int status = next_queue_destroy(handle);
	hsa_change_end(begun);
	return status;
}

const struct hsa_wrapper hsa_queue_wrappers[] = {
	HSA_WRAPPER(queue_create),
	HSA_WRAPPER(queue_destroy),
	{ 0 },
};
