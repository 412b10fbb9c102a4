// Launches kernels through HIP, each worker on a stream of its own and in ROCTx ranges that are
// named after its kernel. Its argument is a code object.
#include "gpu/roctx.h"
#include "gpu/workers.h"

#include <dlfcn.h>

#define __HIP_PLATFORM_AMD__ // NOLINT(bugprone-reserved-identifier): HIP's own name.
#include <hip/hip_runtime_api.h>

#define OK(call) CHECK((call) == hipSuccess)
#define DEVICE_BYTES (4 << 20)
#define HOST_BYTES 8192

static const char *code_path;
static hipFunction_t kernels[WORKERS];
static hipStream_t streams[WORKERS];
static _Atomic uint64_t *sums;
static void *on_device[2];

static void init(uint64_t unused)
{
	hipModule_t module;
	OK(hipInit(0));
	OK(hipModuleLoad(&module, code_path));
	OK(hipHostMalloc((void **)&sums, HOST_BYTES, 0));
	memset(sums, 0, HOST_BYTES);
	OK(hipMalloc(&on_device[0], DEVICE_BYTES));
	for (int i = 0; i < WORKERS; i++) {
		OK(hipModuleGetFunction(&kernels[i], module, kernel_names[i]));
		OK(hipStreamCreateWithFlags(&streams[i], hipStreamNonBlocking));
	}
}

static void launch(int worker, _Atomic uint64_t *sum, uint64_t amount)
{
	struct job job = { JOB_MAGIC, sum, amount, NULL };
	void *arguments[] = { &job.magic, &job.sum, &job.amount, &job.gate };
	OK(hipModuleLaunchKernel(kernels[worker], (unsigned)worker + 1, 1, 1, 1, 1, 1, 0,
				 streams[worker], arguments, NULL));
}

static uint64_t run_batch(int worker, uint64_t first)
{
	roctxRangePushA("batch");
	for (int i = 0; i < BATCH; i++) {
		roctxRangePushA(kernel_names[worker]);
		launch(worker, &sums[worker], first + (uint64_t)i);
		CHECK(roctxRangePop() == 1);
	}
	OK(hipStreamSynchronize(streams[worker]));
	roctxRangePop();
	return sums[worker];
}

// NOLINTBEGIN(bugprone-reserved-identifier): what hipcc has a program call.
void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **module, const void *stub, const char *symbol, const char *name,
			   unsigned limit, void *, void *, void *, void *, int *);
// NOLINTEND(bugprone-reserved-identifier)

// What hipcc makes of a kernel, and of north<<<1, 1, 0, stream>>>().
static void north_stub(struct job job)
{
	dim3 grid, group;
	size_t shared;
	hipStream_t stream;
	void *arguments[] = { &job.magic, &job.sum, &job.amount, &job.gate };
	OK(__hipPopCallConfiguration(&grid, &group, &shared, &stream));
	OK(hipLaunchKernel(north_stub, grid, group, arguments, shared, stream));
}

static void launch_compiled(void)
{
	OK(__hipPushCallConfiguration((dim3){ 1, 1, 1 }, (dim3){ 1, 1, 1 }, 0, streams[0]));
	north_stub((struct job){ JOB_MAGIC, &sums[WORKERS], 1, NULL });
}

#define TARGET "hipv4-amdgcn-amd-amdhsa--gfx90a"

static void register_compiled(void)
{
	static struct __attribute__((packed, aligned(4096))) bundle {
		char magic[24];
		uint64_t count, offset, size, target_size;
		char target[4096 - 56], code[1 << 16];
	} bundle = { "__CLANG_OFFLOAD_BUNDLE__", 1, 4096, 0, sizeof(TARGET) - 1, TARGET };
	static const struct {
		uint32_t magic, version;
		const void *bundle, *unused;
	} wrapper = { 0x48495046, 1, &bundle };
	FILE *file = fopen(code_path, "re");
	bundle.size = fread(bundle.code, 1, sizeof(bundle.code), file);
	fclose(file);
	__hipRegisterFunction(__hipRegisterFatBinary(&wrapper), north_stub, "north", "north", -1,
			      NULL, NULL, NULL, NULL, NULL);
}

static hipGraphExec_t runnable;

static void capture(uint64_t kernel_count)
{
	hipGraph_t graph;
	OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
	while (kernel_count--)
		launch_compiled();
	OK(hipStreamEndCapture(streams[0], &graph));
	OK(hipGraphInstantiate(&runnable, graph, NULL, NULL, 0));
}

// Launches a kernel and then the graph. Answers with how many such kernels have ever run.
static void run_graph(uint64_t unused)
{
	launch_compiled();
	OK(hipGraphLaunch(runnable, streams[0]));
	OK(hipStreamSynchronize(streams[0]));
	printf("%" PRIu64, sums[WORKERS]);
}

// No import leads this call.
static hipError_t (*volatile synchronise)(void);

static void call_by_pointer(uint64_t unused)
{
	OK(synchronise());
}

static void allocate(uint64_t size)
{
	uint64_t range = roctxRangeStartA("allocating");
	OK(hipMalloc(&on_device[1], size));
	roctxMarkA("allocated");
	roctxRangeStop(range);
	printf("\"%p\"", on_device[1]);
}

static void free_last(uint64_t unused)
{
	OK(hipFree(on_device[1]));
}

static void list(uint64_t unused)
{
	int devices;
	OK(hipGetDeviceCount(&devices));
	printf("{\"devices\": %d, \"allocations\": [[\"%p\", %d], [\"%p\", %d]]}", devices,
	       (void *)sums, HOST_BYTES, on_device[0], DEVICE_BYTES);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		WORKER_COMMANDS,
		{ "init", init, false },
		{ "list", list, true },
		{ "capture", capture, false },
		{ "graph", run_graph, true },
		{ "by_pointer", call_by_pointer, false },
		{ "allocate", allocate, true },
		{ "free", free_last, false },
		{ NULL },
	};
	target_begin();
	code_path = argv[1];
	register_compiled();
	synchronise = dlsym(RTLD_DEFAULT, "hipDeviceSynchronize");
	obey(commands);
}
