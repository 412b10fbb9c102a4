// The adapter for CUDA. Nothing is wrapped: CUPTI, NVIDIA's library for profilers, does the
// hooking.
#include <errno.h>

#include "agent/agent.h"
#include "agent/gpu/objects.h"
#include "agent/loader/lock.h"
#include "agent/tools/at_exit.h"
#include "proto/macros.h"
#include "runtimes/cuda/launches.h"
#include "runtimes/cuda/session.h"

#ifdef LATEATTACH_CUPTI

#define DEVICE_NAME_SIZE 256

struct runtime *_Atomic cuda_runtime;
_Atomic bool cuda_surveyed, cuda_records_work;

static struct {
	int pid;
	CUpti_SubscriberHandle subscriber;
} own;

static const CUpti_CallbackDomain domains[] = { CUPTI_CB_DOMAIN_RESOURCE,
						CUPTI_CB_DOMAIN_DRIVER_API,
						CUPTI_CB_DOMAIN_RUNTIME_API };
static const CUpti_ActivityKind work_kinds[] = { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						 CUPTI_ACTIVITY_KIND_MEMCPY,
						 CUPTI_ACTIVITY_KIND_MEMCPY2 };
static const CUpti_ActivityKind dumped_kinds[] = { CUPTI_ACTIVITY_KIND_CONTEXT,
						   CUPTI_ACTIVITY_KIND_STREAM };

// Unlike cuInit(), it starts nothing: before that it gives CUDA_ERROR_NOT_INITIALIZED.
static CUresult count_devices(const struct runtime *runtime, int *ret)
{
	__typeof__(cuDeviceGetCount) *count = runtime_function(runtime, "cuDeviceGetCount");
	return count ? count(ret) : CUDA_ERROR_NOT_FOUND;
}

static const char *failure_of(const char *function, CUptiResult result)
{
	const char *name = "an unknown error";
	if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
		return "another profiler or debugger holds CUPTI, which allows only one; end that "
		       "first";
	cupti.cuptiGetResultString(result, &name);
	return CUDA_EXPLAIN(function, " failed with ", name,
			    "; check that NVIDIA's driver runs, and is as new as libcupti");
}

// CUPTI stays in. cuptiFinalize() is safe only as a call of the program's returns, which may never
// happen, or while CUDA is idle, which we cannot arrange.
static void leave(struct runtime *runtime)
{
	cuda_records_work = false;
	if (!atomic_exchange(&cuda_runtime, NULL) || agent->exiting)
		return;
	FOR_EACH (kind, work_kinds, ARRAY_SIZE(work_kinds))
		cupti.cuptiActivityDisable(*kind);
	cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	cupti.cuptiUnsubscribe(own.subscriber);
	cuda_launches_forget(false);
}

static const char *enable_calls(void)
{
	CUptiResult result =
		cupti.cuptiActivityRegisterCallbacks(cuda_on_buffer_request, cuda_on_buffer);
	if (result)
		return failure_of("cuptiActivityRegisterCallbacks", result);
	FOR_EACH (domain, domains, ARRAY_SIZE(domains))
		if ((result = cupti.cuptiEnableDomain(1, own.subscriber, *domain)))
			return failure_of("cuptiEnableDomain", result);
	return NULL;
}

// If the loader stays busy, a fork at this instant is the smaller risk than CUDA's ending first.
static void finish_tools_before_library_of(void *function)
{
	bool guarded = loader_guard_enter(&agent->courier.guard, LOADER_PATIENCE_MS);
	tools_finish_before_destructors_of((uint64_t)function);
	if (guarded)
		loader_guard_leave(&agent->courier.guard);
}

static const char *enable_work(void)
{
	CUptiResult result;
	FOR_EACH (kind, work_kinds, ARRAY_SIZE(work_kinds))
		if ((result = cupti.cuptiActivityEnable(*kind)))
			return failure_of("cuptiActivityEnable", result);
	cuda_dispatches_forget();
	cuda_records_work = true;
	// CUPTI has its exit handlers by now, and after those it has no records to give.
	finish_tools_before_library_of(cupti.cuptiSubscribe);
	return NULL;
}

static void add_device(const struct runtime *runtime, int ordinal)
{
	__typeof__(cuDeviceGet) *get = runtime_function(runtime, "cuDeviceGet");
	__typeof__(cuDeviceGetName) *get_name = runtime_function(runtime, "cuDeviceGetName");
	char name[DEVICE_NAME_SIZE + 1] = "";
	CUdevice device;
	bool named = get && get_name && !get(&device, ordinal) &&
		     !get_name(name, DEVICE_NAME_SIZE, device);
	gpu_object_add(runtime, &(struct latt_event){ LATT_EVENT_GPU_AGENT, .time_ns = LATT_UNKNOWN,
						      .gpu_object = { .handle = cuda_device_handle(
									      (uint32_t)ordinal),
								      .name = named ? name : NULL,
								      .type = "gpu" } });
}

// Later streams come by callback, so these records are on only for the dump.
static void survey(struct runtime *runtime)
{
	int count;
	if (cuda_surveyed || agent->exiting || count_devices(runtime, &count))
		return;
	cuda_surveyed = true;
	for (int ordinal = 0; ordinal < count; ordinal++)
		add_device(runtime, ordinal);
	FOR_EACH (kind, dumped_kinds, ARRAY_SIZE(dumped_kinds)) {
		if (cupti.cuptiActivityEnableAndDump(*kind))
			gpu_note_gap("CUPTI would not list the streams");
		cupti.cuptiActivityDisable(*kind);
	}
	cupti.cuptiActivityFlushAll(0);
	// Last, as it waits if the program has started CUDA from a constructor.
	finish_tools_before_library_of(runtime_function(runtime, "cuDeviceGetCount"));
}

static void look(struct runtime *runtime)
{
	int count;
	if (runtime->state != LATT_RUNTIME_INITIALISED && !count_devices(runtime, &count))
		runtime_report(runtime, LATT_RUNTIME_INITIALISED);
	if (runtime->state == LATT_RUNTIME_INITIALISED)
		survey(runtime);
}

// Only the subscriber may touch the records, so nothing comes before that. Work comes last: each
// kernel has then had its call, and none can hold back the buffer that lists the streams.
static const char *subscribe(struct runtime *runtime)
{
	const char *failure = cupti_load(runtime);
	if (failure)
		return failure;
	CUptiResult result = cupti.cuptiSubscribe(&own.subscriber, cuda_on_callback, NULL);
	if (result)
		return failure_of("cuptiSubscribe", result);
	cuda_surveyed = false;
	cuda_runtime = runtime;
	if (!(failure = enable_calls())) {
		look(runtime);
		failure = enable_work();
	}
	if (failure)
		leave(runtime);
	return failure;
}

static const char *join(struct runtime *runtime)
{
	if (!cuda_runtime)
		return subscribe(runtime);
	if (cuda_runtime != runtime)
		return "the process has another copy of CUDA's driver, which we follow";
	look(runtime);
	return NULL;
}

static const char *start(struct runtime *runtime)
{
	if (own.pid && own.pid != agent->pid && cuda_runtime)
		return "it was forked while its parent was traced, and CUDA does not work in a "
		       "child";
	if (own.pid != agent->pid)
		cuda_launches_forget(true);
	own.pid = agent->pid;
	return runtime_pin(runtime) ? "its library cannot be kept loaded" : NULL;
}

// Work may be under way whose call we have not seen, so it never rests.
static bool poll(struct runtime *runtime)
{
	survey(runtime);
	cuda_flush(false);
	return true;
}

static size_t drain(struct runtime *runtime, bool last)
{
	cuda_flush(last);
	return last ? 0 : cuda_launches_awaited();
}

static const struct gpu_adapter gpu = {
	.agents = GPU_REPLAY_COMPLETE,
	.queues = GPU_REPLAY_COMPLETE,
	.code_objects = GPU_REPLAY_UNAVAILABLE,
	.allocations = GPU_REPLAY_UNAVAILABLE,
	.start = start,
	.join = join,
	.leave = leave,
	.poll = poll,
	.drain = drain,
};

#else

static const char *start(struct runtime *runtime)
{
	return "CUDA was left out of this build of lateattach; build it with CUPTI's headers";
}

static const struct gpu_adapter gpu = {
	.agents = GPU_REPLAY_UNAVAILABLE,
	.queues = GPU_REPLAY_UNAVAILABLE,
	.code_objects = GPU_REPLAY_UNAVAILABLE,
	.allocations = GPU_REPLAY_UNAVAILABLE,
	.start = start,
};

#endif

static int initialise(struct runtime *runtime)
{
	int (*init)(unsigned flags) = runtime_function(runtime, "cuInit");
	if (init(0))
		return -ENODEV;
	runtime_report(runtime, LATT_RUNTIME_INITIALISED);
	return 0;
}

static const struct runtime_adapter driver = {
	.name = "cuda",
	.initialise = initialise,
	.gpu = &gpu,
};
RUNTIME_ADAPTER(driver);
