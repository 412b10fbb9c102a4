// CUPTI's callbacks, which run in the program's calls.
#include "runtimes/cuda/session.h"

#ifdef LATEATTACH_CUPTI

#include <string.h>

#include "agent/agent.h"
#include "agent/gpu/objects.h"
#include "proto/macros.h"
#include "proto/strings.h"
#include "runtimes/cuda/launches.h"

#define FRAME_SIZE 16

struct latt_event cuda_birth_of(enum latt_event_kind kind, uint64_t handle, uint32_t device,
				int64_t time_ns)
{
	int64_t agent_id = gpu_object_id(LATT_EVENT_GPU_AGENT, cuda_device_handle(device));
	return (struct latt_event){ kind, .time_ns = time_ns,
				    .gpu_object = { .handle = handle,
						    .size = LATT_UNKNOWN,
						    .agent = agent_id,
						    .correlation = LATT_UNKNOWN } };
}

static void add_object(enum latt_event_kind kind, uint64_t handle, int64_t size, CUcontext context)
{
	uint32_t device;
	if (cupti.cuptiGetDeviceId(context, &device))
		device = UINT32_MAX;
	struct latt_event birth = cuda_birth_of(kind, handle, device, sys_now_ns());
	birth.gpu_object.size = size;
	birth.gpu_object.correlation = gpu_correlation();
	gpu_object_add(cuda_runtime, &birth);
}

static void on_stream(const CUpti_ResourceData *data, bool created)
{
	uint32_t context, stream;
	if (cupti.cuptiGetContextId(data->context, &context) ||
	    cupti.cuptiGetStreamIdEx(data->context, data->resourceHandle.stream, 0, &stream))
		gpu_note_loss();
	else if (created)
		add_object(LATT_EVENT_GPU_QUEUE_CREATE, cuda_stream_handle(context, stream),
			   LATT_UNKNOWN, data->context);
	else
		gpu_object_remove(LATT_EVENT_GPU_QUEUE_CREATE, cuda_stream_handle(context, stream));
}

// CUPTI does not say where a module's code lies, so its number stands for its address.
static void on_module(const CUpti_ResourceData *data, bool loaded)
{
	const CUpti_ModuleResourceData *module = data->resourceDescriptor;
	if (module && loaded)
		add_object(LATT_EVENT_GPU_CODE_LOAD, module->moduleId, (int64_t)module->cubinSize,
			   data->context);
	else if (module)
		gpu_object_remove(LATT_EVENT_GPU_CODE_LOAD, module->moduleId);
}

static void on_resource(struct runtime *runtime, CUpti_CallbackId id,
			const CUpti_ResourceData *data)
{
	switch (id) {
	case CUPTI_CBID_RESOURCE_CU_INIT_FINISHED:
		runtime_report(runtime, LATT_RUNTIME_INITIALISED);
		break;
	case CUPTI_CBID_RESOURCE_STREAM_CREATED:
	case CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING:
		on_stream(data, id == CUPTI_CBID_RESOURCE_STREAM_CREATED);
		break;
	case CUPTI_CBID_RESOURCE_MODULE_LOADED:
	case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
		on_module(data, id == CUPTI_CBID_RESOURCE_MODULE_LOADED);
		break;
	case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
		cuda_on_graph_node();
		break;
	default:
		break;
	}
}

#define BEGINS_AS_ALLOC(type)                                                          \
	_Static_assert(offsetof(type, dptr) == offsetof(cuMemAlloc_v2_params, dptr) && \
			       offsetof(type, bytesize) ==                             \
				       offsetof(cuMemAlloc_v2_params, bytesize),       \
		       #type)
BEGINS_AS_ALLOC(cuMemAllocManaged_params);
BEGINS_AS_ALLOC(cuMemAllocAsync_params);
BEGINS_AS_ALLOC(cuMemAllocAsync_ptsz_params);
BEGINS_AS_ALLOC(cuMemAllocFromPoolAsync_params);
BEGINS_AS_ALLOC(cuMemAllocFromPoolAsync_ptsz_params);

static void after_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
	const cuMemAlloc_v2_params *plain = data->functionParams;
	const cuMemAllocPitch_v2_params *pitched = data->functionParams;
	switch (id) {
	case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2:
	case CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged:
	case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync:
	case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz:
	case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync:
	case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz:
		if (*plain->dptr)
			add_object(LATT_EVENT_GPU_ALLOC, *plain->dptr, (int64_t)plain->bytesize,
				   data->context);
		break;
	case CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2:
		add_object(LATT_EVENT_GPU_ALLOC, *pitched->dptr,
			   (int64_t)(*pitched->pPitch * pitched->Height), data->context);
		break;
	default:
		break;
	}
}

// Afterwards another thread may have the address. Each of these has it as its first parameter.
static void before_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
	if (id == CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2 ||
	    id == CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync ||
	    id == CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz)
		gpu_object_remove(LATT_EVENT_GPU_ALLOC, *(const CUdeviceptr *)data->functionParams);
}

// By name, since each release has new ids for launches and copies, in both of its APIs.
static void note_if_launch(const CUpti_CallbackData *data)
{
	static const struct {
		const char *start;
		bool several;
	} kinds[] = {
		{ "GraphLaunch", true },   { "LaunchCooperativeKernelMultiDevice", true },
		{ "MemcpyBatch", true },   { "Memcpy3DBatch", true },
		{ "LaunchKernel", false }, { "LaunchCooperativeKernel", false },
		{ "Memcpy", false },
	};
	const char *name = data->functionName;
	name += has_prefix(name, "cuda") ? 4 : has_prefix(name, "cu") ? 2 : 0;
	FOR_EACH (kind, kinds, ARRAY_SIZE(kinds)) {
		if (has_prefix(name, kind->start)) {
			cuda_launch_note(data->correlationId, kind->several);
			return;
		}
	}
}

// A callback's frame is gone before its call goes on. So a call gets a place on the stack that is
// made up: just within the call around it, unless that began before an earlier detach.
static void begin_call(const struct runtime *runtime, const struct gpu_thread *thread,
		       const char *function)
{
	gpu_correlation(); // It drops the calls that have been left.
	const struct gpu_call *outer = thread->depth ? &thread->calls[thread->depth - 1] : NULL;
	bool nested = outer && (uint64_t)outer->correlation > thread->epoch;
	uintptr_t stack = nested ? (uintptr_t)outer->stack - FRAME_SIZE : UINTPTR_MAX;
	gpu_call_begin(runtime->row->name, function, (const void *)stack);
}

// We may have come in the middle of the call.
static void end_call(struct gpu_thread *thread, const char *function, int status)
{
	for (unsigned depth = thread->depth; depth--;) {
		if (strcmp(thread->calls[depth].function, function) == 0) {
			gpu_call_end(&thread->calls[depth], (uint64_t)status);
			return;
		}
	}
}

static void on_call(const struct runtime *runtime, bool of_driver, CUpti_CallbackId id,
		    const CUpti_CallbackData *data)
{
	struct gpu_thread *thread = gpu_thread();
	if (!thread || !data->functionName)
		return;
	if (data->callbackSite == CUPTI_API_ENTER) {
		begin_call(runtime, thread, data->functionName);
		note_if_launch(data);
		if (of_driver) {
			before_driver_call(id, data);
			cuda_dispatch_begin(id, data);
		}
		return;
	}
	int status = data->functionReturnValue ? *(const int *)data->functionReturnValue : 0;
	if (of_driver)
		cuda_dispatch_end(id, data, !status);
	if (status && thread->depth <= 1)
		cuda_launch_cancel(data->correlationId);
	else if (!status && of_driver)
		after_driver_call(id, data);
	end_call(thread, data->functionName, status);
	// The devices are to be known before the program uses one.
	if (of_driver && id == CUPTI_DRIVER_TRACE_CBID_cuInit && !status && !cuda_surveyed)
		gpu_await_refresh();
}

void CUPTIAPI cuda_on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			       const void *data)
{
	struct runtime *runtime = cuda_runtime;
	if (!runtime || !agent->running)
		return;
	if (domain == CUPTI_CB_DOMAIN_RESOURCE)
		on_resource(runtime, id, data);
	else if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API)
		on_call(runtime, domain == CUPTI_CB_DOMAIN_DRIVER_API, id, data);
}

#endif
