// Stands in for both libcuda and libcupti, as far as uses_cuda.c needs, and as CUPTI's headers
// describe it. It shows that our own bookkeeping holds, and nothing about the real CUPTI.
#if __has_include(<cupti.h>)

#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CONTEXT_ID 1
#define NULL_STREAM_ID 7

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic CUpti_CallbackFunc subscriber;
static atomic_bool domains[CUPTI_CB_DOMAIN_SIZE], kinds[CUPTI_ACTIVITY_KIND_COUNT], initialised;
static atomic_uint last_correlation, last_stream = NULL_STREAM_ID;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *buffer;
static size_t buffer_size, buffer_used;
static atomic_bool torn_down;

// The kernel "waits" runs until its word is 0. Its record is not complete until then.
static const volatile uint64_t *gate;
static CUpti_ActivityKernel9 *waiting;

// One graph, of one kernel.
static struct {
	_Atomic(CUstream) capturing;
	const char *name;
	uint64_t *sum, amount;
} graph;

union record {
	CUpti_Activity any;
	CUpti_ActivityKernel9 kernel;
	CUpti_ActivityMemcpy5 copy;
	CUpti_ActivityContext context;
	CUpti_ActivityStream stream;
};

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_REALTIME, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void hand_back(void)
{
	if (buffer)
		complete(NULL, 0, buffer, buffer_size, buffer_used);
	buffer = NULL;
	buffer_used = 0;
	waiting = NULL;
}

static void add_record(union record record)
{
	pthread_mutex_lock(&lock);
	if (buffer_used + sizeof(record) > buffer_size)
		hand_back();
	if (kinds[record.any.kind] && !buffer)
		request(&buffer, &buffer_size, &(size_t){ 0 });
	if (kinds[record.any.kind] && buffer) {
		*(union record *)(buffer + buffer_used) = record;
		if (record.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !record.kernel.end)
			waiting = (void *)(buffer + buffer_used);
		buffer_used += sizeof(record);
	}
	pthread_mutex_unlock(&lock);
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	CUpti_CallbackFunc callback = subscriber;
	// With the real CUPTI, a call of the driver's from within a callback may hang.
	static _Thread_local bool in_callback;
	if (in_callback)
		abort();
	in_callback = true;
	if (callback && domains[domain])
		callback(NULL, domain, id, data);
	in_callback = false;
}

static void notify_resource(CUpti_CallbackId id, CUstream stream, void *descriptor)
{
	notify(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){ NULL, { stream }, descriptor });
}

// The body of a driver's function, with its two callbacks.
#define CALL(name, work, ...) CALL_OF(NULL, name, work, __VA_ARGS__)
#define CALL_OF(kernel, name, work, ...)                                           \
	CUresult result = CUDA_SUCCESS;                                            \
	CUpti_CallbackData call = { CUPTI_API_ENTER,                               \
				    #name,                                         \
				    &(name##_params){ __VA_ARGS__ },               \
				    &result,                                       \
				    (const char *)(kernel),                        \
				    (CUcontext)CONTEXT_ID,                         \
				    .correlationId = ++last_correlation };         \
	notify(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, &call); \
	work;                                                                      \
	call.callbackSite = CUPTI_API_EXIT;                                        \
	notify(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, &call); \
	return result

static void start(void)
{
	initialised = true;
	notify_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL, NULL);
}

static CUresult run_kernel(const char *name, CUstream stream, unsigned group, void **arguments,
			   uint32_t correlation)
{
	uint64_t start_ns = now(), *sum = *(uint64_t **)arguments[0];
	uint64_t amount = *(uint64_t *)arguments[1];
	bool waits = strcmp(name, "waits") == 0;
	if (!group)
		return CUDA_ERROR_INVALID_VALUE;
	if (stream == graph.capturing) {
		graph.name = name;
		graph.sum = sum;
		graph.amount = amount;
		notify_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, NULL, NULL);
		return CUDA_SUCCESS;
	}
	if (waits)
		gate = sum;
	else
		*sum += amount;
	add_record((union record){
		.kernel = { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = start_ns,
			    .end = waits ? 0 : now() + 1, .contextId = CONTEXT_ID,
			    .streamId = (uint32_t)(uintptr_t)stream, .gridX = 1, .gridY = 1,
			    .gridZ = 1, .blockX = 1, .blockY = 1, .blockZ = 1,
			    .correlationId = correlation, .name = name } });
	return CUDA_SUCCESS;
}

static void run_copy(uint8_t kind, void *to, const void *from, size_t size, uint32_t correlation)
{
	uint64_t start_ns = now();
	memcpy(to, from, size);
	add_record((union record){ .copy = { CUPTI_ACTIVITY_KIND_MEMCPY, kind, .bytes = size,
					     .start = start_ns, .end = now() + 1,
					     .correlationId = correlation } });
}

CUresult cuInit(unsigned flags)
{
	CALL(cuInit, start(), flags);
}

CUresult cuDriverGetVersion(int *version)
{
	const char *given = getenv("STAND_IN_DRIVER_VERSION");
	*version = given ? (int)strtol(given, NULL, 10) : CUDA_VERSION;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
	CALL(cuDeviceGetCount, *count = 1;
	     result = initialised ? 0 : CUDA_ERROR_NOT_INITIALIZED, count);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	CALL(cuDeviceGet, *device = ordinal, device, ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
	CALL(cuDeviceGetName, snprintf(name, size, "stand-in"), name, size, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	CALL(cuDevicePrimaryCtxRetain, *context = (CUcontext)CONTEXT_ID, context, device);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
	CALL(cuCtxSetCurrent, , context);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	CUpti_ModuleResourceData data = { 1, strlen(image), image };
	CALL(cuModuleLoadData, notify_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, NULL, &data),
	     module, image);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	CALL(cuModuleGetFunction, *function = (CUfunction)name, function, module, name);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
	*stream = (CUstream)(uintptr_t)++last_stream;
	CALL(cuStreamCreate, notify_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, *stream, NULL),
	     stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
	CALL(cuStreamDestroy_v2,
	     notify_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, stream, NULL), stream);
}

CUresult cuStreamSynchronize(CUstream stream)
{
	CALL(cuStreamSynchronize, , stream);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
	CALL(cuMemAlloc_v2, *address = (CUdeviceptr)malloc(size), address, size);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
	CALL(cuMemFree_v2, free((void *)address), address);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
	CALL(cuMemcpyHtoD_v2,
	     run_copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, (void *)to, from, size, call.correlationId),
	     to, from, size);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	CALL(cuMemcpyDtoHAsync_v2,
	     run_copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, to, (void *)from, size, call.correlationId),
	     to, from, size, stream);
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
			unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
			void **arguments, void **extra)
{
	CALL_OF(function, cuLaunchKernel,
		result = run_kernel((const char *)function, stream, block_x, arguments,
				    call.correlationId),
		function, x, y, z, block_x, block_y, block_z, shared, stream, arguments, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
			  void **extra)
{
	CALL_OF(function, cuLaunchKernelEx,
		result = run_kernel((const char *)function, config->hStream, config->blockDimX,
				    arguments, call.correlationId),
		config, function, arguments, extra);
}

CUresult cuMemAllocHost_v2(void **address, size_t size)
{
	CALL(cuMemAllocHost_v2, *address = malloc(size), address, size);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
	CALL(cuStreamBeginCapture_v2, graph.capturing = stream, stream, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *ret)
{
	CALL(cuStreamEndCapture, graph.capturing = NULL, stream, ret);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *ret, CUgraph of, unsigned long long flags)
{
	CALL(cuGraphInstantiateWithFlags, , ret, of, flags);
}

CUresult cuGraphLaunch(CUgraphExec which, CUstream stream)
{
	void *arguments[] = { &graph.sum, &graph.amount };
	CALL(cuGraphLaunch, run_kernel(graph.name, stream, 1, arguments, call.correlationId), which,
	     stream);
}

#ifndef DRIVER_ALONE

CUptiResult cuptiGetVersion(uint32_t *version)
{
	const char *given = getenv("STAND_IN_CUPTI_VERSION");
	*version = given ? strtoul(given, NULL, 10) : CUPTI_API_VERSION;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
	return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(uint64_t *time)
{
	*time = now();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id)
{
	*id = CONTEXT_ID;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *id)
{
	*id = 0;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id)
{
	*id = (uint32_t)(uintptr_t)stream;
	return CUPTI_SUCCESS;
}

static void tear_down(void)
{
	torn_down = true;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data)
{
	static atomic_bool started;
	if (!atomic_exchange(&started, true))
		atexit(tear_down);
	CUpti_CallbackFunc none = NULL;
	return atomic_compare_exchange_strong(&subscriber, &none, callback)
		       ? CUPTI_SUCCESS
		       : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
	for (int i = 0; i < CUPTI_CB_DOMAIN_SIZE; i++)
		domains[i] = false;
	subscriber = NULL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle,
			      CUpti_CallbackDomain domain)
{
	domains[domain] = on;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
					   CUpti_BuffersCallbackCompleteFunc on_complete)
{
	request = on_request;
	complete = on_complete;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	kinds[kind] = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
	kinds[kind] = true;
	if (kind == CUPTI_ACTIVITY_KIND_CONTEXT)
		add_record((union record){ .context = { kind, CONTEXT_ID } });
	for (uint32_t id = NULL_STREAM_ID; kind == CUPTI_ACTIVITY_KIND_STREAM && id <= last_stream;
	     id++)
		add_record((union record){ .stream = { kind, CONTEXT_ID, id } });
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	kinds[kind] = false;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
	pthread_mutex_lock(&lock);
	if (waiting && !*gate) {
		waiting->end = now();
		waiting = NULL;
	}
	if (!torn_down && (!waiting || flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED))
		hand_back();
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t size, CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : records;
	*record = (CUpti_Activity *)next;
	return next < records + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
	*count = 0;
	return CUPTI_SUCCESS;
}

#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)

#endif
