// A kernel's dispatch, within the driver's call that launches it. CUDA's runtime API makes those
// calls too. What we cannot be sure of here is left to the kernel's record.
#include "runtimes/cuda/session.h"

#ifdef LATEATTACH_CUPTI

#include <lateattach/demangle.h>

#include "agent/gpu/objects.h"
#include "agent/gpu/timing.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "proto/strings.h"
#include "runtimes/cuda/launches.h"

static _Atomic uint32_t turn; // CUPTI's id for the launch that runs alone, or 0.

// A launch on a stream that is being captured only adds the kernel to a graph. We must not ask
// cuStreamIsCapturing(): in CUPTI's callbacks, any call of CUDA but a synchronisation may hang. So
// while there is a capture, we are sure of no launch.
static _Atomic unsigned captures;
static _Atomic int64_t node_maker; // The call within which a graph last got a node.

struct shape {
	unsigned blocks[3], group[3];
	CUstream stream;
	bool per_thread; // What the stream NULL means.
};

#define SHAPE_OF(p, per_thread)                                                           \
	(struct shape)                                                                    \
	{                                                                                 \
		{ (p)->gridDimX, (p)->gridDimY, (p)->gridDimZ },                          \
			{ (p)->blockDimX, (p)->blockDimY, (p)->blockDimZ }, (p)->hStream, \
			per_thread                                                        \
	}
#define LAUNCH(name, per_thread)                                                \
	case CUPTI_DRIVER_TRACE_CBID_##name:                                    \
		*ret = SHAPE_OF((const name##_params *)parameters, per_thread); \
		return true
#define LAUNCH_EX(name, per_thread)                                                       \
	case CUPTI_DRIVER_TRACE_CBID_##name:                                              \
		if (!((const name##_params *)parameters)->config)                         \
			return false;                                                     \
		*ret = SHAPE_OF(((const name##_params *)parameters)->config, per_thread); \
		return true

static bool read_shape(CUpti_CallbackId id, const void *parameters, struct shape *ret)
{
	switch (id) {
		LAUNCH(cuLaunchKernel, false);
		LAUNCH(cuLaunchKernel_ptsz, true);
		LAUNCH(cuLaunchCooperativeKernel, false);
		LAUNCH(cuLaunchCooperativeKernel_ptsz, true);
		LAUNCH_EX(cuLaunchKernelEx, false);
		LAUNCH_EX(cuLaunchKernelEx_ptsz, true);
	default:
		return false;
	}
}

void cuda_on_graph_node(void)
{
	node_maker = gpu_correlation();
}

static void count_captures(const char *function, bool accepted)
{
	if (accepted && has_prefix(function, "cuStreamBeginCapture"))
		captures++;
	if (!has_prefix(function, "cuStreamEndCapture"))
		return;
	unsigned count = captures;
	while (count && !atomic_compare_exchange_weak(&captures, &count, count - 1))
		;
}

// A capture that began before we came shows only so, once a launch has been taken for real.
static bool was_captured(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
	int64_t maker = node_maker;
	return maker > 0 && maker == gpu_correlation() &&
	       read_shape(id, data->functionParams, &(struct shape){ 0 });
}

static bool is_serialising(void)
{
	return gpu_is_serialising() && cuda_records_work;
}

static void take_turn(uint32_t correlation)
{
	int64_t since_ns = sys_now_ns();
	while (!atomic_compare_exchange_strong(&turn, &(uint32_t){ 0 }, correlation) &&
	       cuda_records_work && gpu_waits_on(since_ns))
		;
}

void cuda_dispatch_begin(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
	struct shape shape;
	uint32_t context, stream, device;
	if (!cuda_records_work || captures || !read_shape(id, data->functionParams, &shape) ||
	    !data->symbolName || !data->context || !cuda_launch_is_plain(data->correlationId) ||
	    cupti.cuptiGetContextId(data->context, &context) ||
	    cupti.cuptiGetDeviceId(data->context, &device) ||
	    cupti.cuptiGetStreamIdEx(data->context, shape.stream, shape.per_thread, &stream))
		return;
	if (is_serialising())
		take_turn(data->correlationId);
	char name[CUDA_NAME_SIZE];
	struct gpu_kernel kernel = {
		.runtime = "cuda",
		.name = latt_demangle(data->symbolName, name, sizeof(name), 0),
		.queue = gpu_object_id(LATT_EVENT_GPU_QUEUE_CREATE,
				       cuda_stream_handle(context, stream)),
		.agent = gpu_object_id(LATT_EVENT_GPU_AGENT, cuda_device_handle(device)),
		.packet = LATT_UNKNOWN,
		.cause = gpu_cause_take(),
	};
	int64_t grid[3], group[3];
	for (int i = 0; i < 3; i++) {
		group[i] = shape.group[i];
		grid[i] = (int64_t)((uint64_t)shape.blocks[i] * shape.group[i]);
	}
	gpu_kernel_dispatched(&kernel, grid, group);
	cuda_launch_mark(data->correlationId, kernel.id, kernel.queue);
	gpu_cause_release(&kernel.cause);
}

// We wait for its record and not for its stream, which could spoil another thread's capture.
void cuda_dispatch_end(CUpti_CallbackId id, const CUpti_CallbackData *data, bool accepted)
{
	count_captures(data->functionName, accepted);
	if (was_captured(id, data)) {
		atomic_compare_exchange_strong(&captures, &(unsigned){ 0 }, 1);
		cuda_launch_cancel(data->correlationId);
		cuda_turn_end(data->correlationId);
	}
	if (turn != data->correlationId)
		return;
	int64_t since_ns = sys_now_ns();
	while (accepted && turn == data->correlationId && cuda_records_work &&
	       gpu_waits_on(since_ns))
		cupti.cuptiActivityFlushAll(0);
	cuda_turn_end(data->correlationId);
}

void cuda_turn_end(uint32_t correlation)
{
	atomic_compare_exchange_strong(&turn, &correlation, 0);
}

void cuda_dispatches_forget(void)
{
	turn = captures = 0;
}

#endif
