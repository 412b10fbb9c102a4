// CUPTI's activity records. They come in buffers of ours, on its own thread or on one that flushes.
#include "runtimes/cuda/session.h"

#ifdef LATEATTACH_CUPTI

#include <lateattach/demangle.h>

#include "agent/agent.h"
#include "agent/gpu/objects.h"
#include "agent/gpu/timing.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "runtimes/cuda/launches.h"

// One unfinished kernel holds back its whole buffer, so they are small.
#define BUFFER_SIZE ((size_t)64 << 10)
#define MAX_CONTEXTS 1024

// Each release writes its own newest structures. We read what all of them have in the same place.
typedef CUpti_ActivityKernel8 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;

#define SAME(a, b, member) (offsetof(a, member) == offsetof(b, member))
#define IS_KERNEL_RECORD(type)                                                                    \
	_Static_assert(SAME(type, kernel_record, start) && SAME(type, kernel_record, streamId) && \
			       SAME(type, kernel_record, blockZ) &&                               \
			       SAME(type, kernel_record, correlationId) &&                        \
			       SAME(type, kernel_record, name),                                   \
		       #type)
IS_KERNEL_RECORD(CUpti_ActivityKernel9);
#if CUPTI_API_VERSION >= 130000
IS_KERNEL_RECORD(CUpti_ActivityKernel10);
_Static_assert(SAME(CUpti_ActivityMemcpy6, copy_record, correlationId), "CUpti_ActivityMemcpy6");
_Static_assert(SAME(CUpti_ActivityContext3, CUpti_ActivityContext, deviceId), "Context3");
#endif
#if CUPTI_API_VERSION >= 130200
IS_KERNEL_RECORD(CUpti_ActivityKernel11);
_Static_assert(SAME(CUpti_ActivityContext4, CUpti_ActivityContext, deviceId), "Context4");
#endif

// A stream's record names only its context. Those of the contexts come first.
static _Atomic uint64_t
	contexts[MAX_CONTEXTS]; // The id in the upper half, the device in the lower.

static _Atomic bool forcing;

// CUPTI's clock is the time of day, unless an earlier profiler gave it another.
static int64_t read_clock_ns(void)
{
	uint64_t now_ns = 0;
	cupti.cuptiGetTimestamp(&now_ns);
	return (int64_t)now_ns;
}

// It is 0 where the GPU had no memory to time the work.
static int64_t time_of(uint64_t stamp_ns, int64_t offset_ns)
{
	return stamp_ns ? (int64_t)stamp_ns + offset_ns : LATT_UNKNOWN;
}

static int64_t agent_of(uint32_t device)
{
	return gpu_object_id(LATT_EVENT_GPU_AGENT, cuda_device_handle(device));
}

// For a graph, only the records show which kernels have run.
static void on_kernel(const kernel_record *record, int64_t offset_ns)
{
	if (forcing && !record->end)
		return;
	char name[CUDA_NAME_SIZE];
	struct cuda_launch launch = cuda_launch_take(record->correlationId);
	struct gpu_kernel kernel = {
		.runtime = "cuda",
		.name = record->name ? latt_demangle(record->name, name, sizeof(name), 0) : NULL,
		.queue = gpu_object_id(LATT_EVENT_GPU_QUEUE_CREATE,
				       cuda_stream_handle(record->contextId, record->streamId)),
		.agent = agent_of(record->deviceId),
		.packet = LATT_UNKNOWN,
		.cause = launch.cause,
		.launched_ns = launch.time_ns,
		.id = launch.id,
	};
	if (launch.id && launch.queue != LATT_UNKNOWN)
		kernel.queue = launch.queue;
	const int64_t group[] = { record->blockX, record->blockY, record->blockZ };
	const int64_t grid[] = { record->gridX * group[0], record->gridY * group[1],
				 record->gridZ * group[2] };
	if (!launch.id)
		gpu_kernel_dispatched(&kernel, grid, group);
	gpu_kernel_ended(&kernel, time_of(record->start, offset_ns),
			 time_of(record->end, offset_ns));
	cuda_turn_end(record->correlationId);
}

static void on_copy(const copy_record *record, int64_t offset_ns)
{
	if (forcing && !record->end)
		return;
	uint8_t kind = record->copyKind;
	bool no_device = kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOH ||
			 kind == CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN;
	bool from_host =
		kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD || kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOA;
	bool to_host =
		kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH || kind == CUPTI_ACTIVITY_MEMCPY_KIND_ATOH;
	int64_t device = no_device ? LATT_UNKNOWN : agent_of(record->deviceId);
	struct gpu_copy copy = { "cuda", (int64_t)record->bytes, from_host ? LATT_UNKNOWN : device,
				 to_host ? LATT_UNKNOWN : device,
				 cuda_launch_take(record->correlationId).cause };
	gpu_copy_ended(&copy, time_of(record->start, offset_ns), time_of(record->end, offset_ns));
}

static void on_peer_copy(const CUpti_ActivityMemcpyPtoP4 *record, int64_t offset_ns)
{
	if (forcing && !record->end)
		return;
	struct gpu_copy copy = { "cuda", (int64_t)record->bytes, agent_of(record->srcDeviceId),
				 agent_of(record->dstDeviceId),
				 cuda_launch_take(record->correlationId).cause };
	gpu_copy_ended(&copy, time_of(record->start, offset_ns), time_of(record->end, offset_ns));
}

static void on_context(const CUpti_ActivityContext *record)
{
	contexts[record->contextId % MAX_CONTEXTS] =
		(uint64_t)record->contextId << 32 | record->deviceId;
}

static void on_stream(const CUpti_ActivityStream *record)
{
	uint64_t context = contexts[record->contextId % MAX_CONTEXTS];
	struct latt_event birth = cuda_birth_of(
		LATT_EVENT_GPU_QUEUE_CREATE,
		cuda_stream_handle(record->contextId, record->streamId),
		context >> 32 == record->contextId ? (uint32_t)context : UINT32_MAX, LATT_UNKNOWN);
	gpu_object_add(cuda_runtime, &birth);
}

static void on_record(const CUpti_Activity *record, int64_t offset_ns)
{
	switch (record->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		on_kernel((const void *)record, offset_ns);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		on_copy((const void *)record, offset_ns);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		on_peer_copy((const void *)record, offset_ns);
		break;
	case CUPTI_ACTIVITY_KIND_CONTEXT:
		on_context((const void *)record);
		break;
	case CUPTI_ACTIVITY_KIND_STREAM:
		on_stream((const void *)record);
		break;
	default:
		break;
	}
}

static void read_records(uint8_t *buffer, size_t used)
{
	int64_t offset_ns = gpu_clock_offset_ns(read_clock_ns);
	CUpti_Activity *record = NULL;
	CUptiResult result;
	while (!(result = cupti.cuptiActivityGetNextRecord(buffer, used, &record)))
		on_record(record, offset_ns);
	if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
		gpu_note_loss();
}

void cuda_flush(bool forced)
{
	forcing = forced;
	cupti.cuptiActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
	forcing = false;
	size_t dropped = 0;
	cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
	while (dropped--)
		gpu_note_loss();
}

void CUPTIAPI cuda_on_buffer_request(uint8_t **buffer_ret, size_t *size_ret, size_t *limit_ret)
{
	*buffer_ret = gpu_allocate(BUFFER_SIZE);
	*size_ret = *buffer_ret ? BUFFER_SIZE : 0;
	*limit_ret = 0;
}

void CUPTIAPI cuda_on_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
			     size_t used)
{
	// A profiler before us may have left buffers of its own.
	sys_lock(&agent->gpu.arena_lock);
	bool ours = arena_holds(&agent->gpu.arena, buffer);
	sys_unlock(&agent->gpu.arena_lock);
	if (!ours)
		return;
	if (cuda_runtime && used)
		read_records(buffer, used);
	gpu_release(buffer, BUFFER_SIZE);
}

#endif
