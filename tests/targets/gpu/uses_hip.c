// Launches kernels through HIP, each worker on a stream of its own and in ROCTx ranges that are
// named after its kernel. Its argument is a code object.
#include "gpu/roctx.h"
#include "gpu/workers.h"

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

static uint64_t run_batch(int worker, uint64_t first)
{
	roctxRangePushA("batch");
	for (int i = 0; i < BATCH; i++) {
		struct job job = { JOB_MAGIC, &sums[worker], first + (uint64_t)i, NULL };
		void *arguments[] = { &job.magic, &job.sum, &job.amount, &job.gate };
		roctxRangePushA(kernel_names[worker]);
		OK(hipModuleLaunchKernel(kernels[worker], (unsigned)worker + 1, 1, 1, 1, 1, 1, 0,
					 streams[worker], arguments, NULL));
		CHECK(roctxRangePop() == 1);
	}
	OK(hipStreamSynchronize(streams[worker]));
	roctxRangePop();
	return sums[worker];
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
		{ "allocate", allocate, true },
		{ "free", free_last, false },
		{ NULL },
	};
	target_begin();
	code_path = argv[1];
	obey(commands);
}
