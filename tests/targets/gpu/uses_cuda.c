// Launches kernels through CUDA's driver API, a stream for each worker. Its argument is libcupti.
#if __has_include(<cuda.h>)

#include "gpu/workers.h"

#include <cuda.h>
#include <dlfcn.h>

#define KERNEL(name)                                                   \
	".visible .entry " name "(.param .u64 sum, .param .u64 n) {\n" \
	".reg .u64 %a, %n;\n"                                          \
	"ld.param.u64 %a, [sum]; ld.param.u64 %n, [n];\n"              \
	"cvta.to.global.u64 %a, %a; red.global.add.u64 [%a], %n; ret; }\n"

static const char *code = ".version 7.0\n.target sm_52\n.address_size 64\n" KERNEL("north")
	KERNEL("east") KERNEL("south")
		KERNEL("_Z4westPmm") ".visible .entry waits(.param .u64 gate, .param .u64 n) {\n"
				     ".reg .u64 %a, %n; .reg .pred %p;\n"
				     "ld.param.u64 %a, [gate];\n"
				     "again: ld.volatile.u64 %n, [%a]; setp.ne.u64 %p, %n, 0; @%p "
				     "bra again; ret; }\n";

static const char *cupti_path;
static CUdevice device;
static CUcontext context;
static struct lane {
	CUstream stream;
	CUfunction kernel;
	CUdeviceptr sum;
} lanes[WORKERS], aside;
static volatile uint64_t *gate;

// Every other worker has the newer call.
static CUresult launch(struct lane *lane, unsigned group, uint64_t n)
{
	void *arguments[] = { &lane->sum, &n };
	if (lane == &aside || (lane - lanes) % 2 == 0)
		return cuLaunchKernel(lane->kernel, 1, 1, 1, group, 1, 1, 0, lane->stream,
				      arguments, NULL);
	return cuLaunchKernelEx(&(CUlaunchConfig){ 1, 1, 1, group, 1, 1, 0, lane->stream },
				lane->kernel, arguments, NULL);
}

static uint64_t run_batch(int worker, uint64_t first)
{
	struct lane *lane = &lanes[worker];
	CHECK(!cuCtxSetCurrent(context));
	for (uint64_t n = first; n < first + BATCH; n++)
		CHECK(!launch(lane, 1, n));
	uint64_t sum;
	CHECK(!cuMemcpyDtoHAsync(&sum, lane->sum, sizeof(sum), lane->stream));
	CHECK(!cuStreamSynchronize(lane->stream));
	return sum;
}

static void init(uint64_t unused)
{
	CUmodule module;
	CHECK(!cuInit(0) && !cuDeviceGet(&device, 0));
	CHECK(!cuDevicePrimaryCtxRetain(&context, device) && !cuCtxSetCurrent(context));
	CHECK(!cuModuleLoadData(&module, code));
	CHECK(!cuModuleGetFunction(&aside.kernel, module, "waits"));
	for (int i = 0; i < WORKERS; i++) {
		struct lane *lane = &lanes[i];
		CHECK(!cuModuleGetFunction(&lane->kernel, module, kernel_names[i]));
		CHECK(!cuStreamCreate(&lane->stream, 0) &&
		      !cuMemAlloc(&lane->sum, sizeof(uint64_t)));
		CHECK(!cuMemcpyHtoD(lane->sum, &(uint64_t){ 0 }, sizeof(uint64_t)));
	}
}

// Launches a kernel that runs until "open", on a stream of its own.
static void hold(uint64_t unused)
{
	CHECK(!cuStreamCreate(&aside.stream, CU_STREAM_NON_BLOCKING));
	CHECK(!cuMemAllocHost((void **)&gate, sizeof(*gate)));
	*gate = 1;
	aside.sum = (CUdeviceptr)gate;
	CHECK(!launch(&aside, 1, 0));
}

static void open_gate(uint64_t unused)
{
	*gate = 0;
	CHECK(!cuStreamSynchronize(aside.stream));
}

static void refused(uint64_t unused)
{
	CHECK(launch(lanes, 0, 0) == CUDA_ERROR_INVALID_VALUE);
}

static void capture(uint64_t unused)
{
	CHECK(!cuStreamBeginCapture(lanes->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

// Ends the capture with one kernel, and runs that graph so many times.
static void run_graph(uint64_t times)
{
	CUgraph graph;
	CUgraphExec runnable;
	CHECK(!launch(lanes, 1, 0) && !cuStreamEndCapture(lanes->stream, &graph));
	CHECK(!cuGraphInstantiateWithFlags(&runnable, graph, 0));
	while (times--)
		CHECK(!cuGraphLaunch(runnable, lanes->stream));
	CHECK(!cuStreamSynchronize(lanes->stream));
}

static void release(uint64_t unused)
{
	for (struct lane *lane = lanes; lane < lanes + WORKERS; lane++)
		CHECK(!cuStreamDestroy(lane->stream) && !cuMemFree(lane->sum));
}

static void list(uint64_t unused)
{
	char name[256];
	CHECK(!cuDeviceGetName(name, sizeof(name), device));
	printf("{\"device\": \"%s\", \"now_ns\": %" PRIu64, name, now_ns());
	for (int i = 0; i < WORKERS; i++)
		printf("%s\"%#llx\"", i ? ", " : ", \"allocations\": [", lanes[i].sum);
	printf("]}");
}

static void ignore(void)
{
}

// As another profiler would. Answers with CUPTI's result.
static void subscribe(uint64_t unused)
{
	void *subscriber;
	int (*function)(void **, void (*)(void), void *) =
		dlsym(dlopen(cupti_path, RTLD_LAZY), "cuptiSubscribe");
	CHECK(function);
	printf("%d", function(&subscriber, ignore, NULL));
}

int main(int count, char **arguments)
{
	target_begin();
	cupti_path = arguments[1];
	obey((const struct command[]){ WORKER_COMMANDS,
				       { "init", init, false },
				       { "release", release, false },
				       { "hold", hold, false },
				       { "open", open_gate, false },
				       { "refused", refused, false },
				       { "capture", capture, false },
				       { "graph", run_graph, false },
				       { "list", list, true },
				       { "subscribe", subscribe, true },
				       { 0 } });
}

#endif
