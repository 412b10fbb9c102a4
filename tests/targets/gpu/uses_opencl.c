// Launches kernels through OpenCL, a queue for each worker. With BY_POINTER it is not linked to the
// library, and takes each function from dlsym() as it starts.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "gpu/workers.h"

#include <CL/cl.h>
#include <dlfcn.h>

// clang-format off
#define FUNCTIONS(X) \
	X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) \
	X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) \
	X(clRetainCommandQueue) X(clReleaseCommandQueue) X(clGetCommandQueueInfo) \
	X(clCreateProgramWithSource) X(clBuildProgram) X(clReleaseProgram) X(clCreateKernel) \
	X(clReleaseKernel) X(clSetKernelArg) X(clCreateBuffer) X(clReleaseMemObject) \
	X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) \
	X(clEnqueueCopyBuffer) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clFinish) \
	X(clGetEventProfilingInfo) X(clReleaseEvent) X(clCreateUserEvent) X(clSetUserEventStatus)
// clang-format on

#ifdef BY_POINTER
#define DECLARE(name) static __typeof__(name) *pointer_##name;
#define LOOK_UP(name) CHECK(pointer_##name = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name));
#define CL(name) pointer_##name
FUNCTIONS(DECLARE)
#else
#define LOOK_UP(name)
#define CL(name) name
#endif

#define MAX_TIMES 1024

// A kernel that runs out of turn adds nothing.
static const char *source = "#define ADD(name) kernel void name(global ulong *sum, ulong n) {\\\n"
			    "	if (sum[1] + 1 == n) sum[0] += n;\\\n"
			    "	sum[1] = n; }\n"
			    "ADD(north) ADD(east)";

static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_command_queue_properties properties;

static struct lane {
	cl_command_queue queue;
	cl_kernel kernel;
	cl_mem sum;
	size_t timed;
	struct timing {
		cl_ulong start_ns, end_ns;
	} times[MAX_TIMES];
} lanes[WORKERS];

static uint64_t read_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct timing time_and_release(cl_event event)
{
	struct timing timing = { 0 };
	CL(clGetEventProfilingInfo)(event, CL_PROFILING_COMMAND_START, 8, &timing.start_ns, NULL);
	CL(clGetEventProfilingInfo)(event, CL_PROFILING_COMMAND_END, 8, &timing.end_ns, NULL);
	CHECK(!CL(clReleaseEvent)(event));
	return timing;
}

static cl_int launch(struct lane *lane, cl_ulong n, const cl_event *after, cl_event *event)
{
	size_t one = 1;
	CHECK(!CL(clSetKernelArg)(lane->kernel, 0, sizeof(cl_mem), &lane->sum));
	CHECK(!CL(clSetKernelArg)(lane->kernel, 1, sizeof(n), &n));
	return CL(clEnqueueNDRangeKernel)(lane->queue, lane->kernel, 1, NULL, &one, &one, !!after,
					  after, event);
}

// Only the queue's order brings this after the kernels.
static uint64_t map_sum(struct lane *lane)
{
	cl_ulong *mapped = CL(clEnqueueMapBuffer)(lane->queue, lane->sum, CL_TRUE, CL_MAP_READ, 0,
						  sizeof(*mapped), 0, NULL, NULL, NULL);
	CHECK(mapped);
	uint64_t sum = *mapped;
	CHECK(!CL(clEnqueueUnmapMemObject)(lane->queue, lane->sum, mapped, 0, NULL, NULL));
	return sum;
}

// On a plain queue, the last two workers ask for no events.
static uint64_t run_batch(int worker, uint64_t first)
{
	struct lane *lane = &lanes[worker];
	bool chained = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
	bool with_events = properties || worker < 2;
	cl_event events[BATCH];
	for (int i = 0; i < BATCH; i++)
		CHECK(!launch(lane, first + i, chained && i ? &events[i - 1] : NULL,
			      with_events ? &events[i] : NULL));
	if (chained)
		CHECK(!CL(clFinish)(lane->queue));
	uint64_t sum = map_sum(lane);
	CHECK(!CL(clFinish)(lane->queue));
	for (int i = 0; i < BATCH && with_events; i++)
		lane->times[lane->timed++ % MAX_TIMES] = time_and_release(events[i]);
	return sum;
}

static void create_objects(void)
{
	CHECK(program = CL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL));
	CHECK(!CL(clBuildProgram)(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL));
	for (int i = 0; i < WORKERS; i++) {
		struct lane *lane = &lanes[i];
		cl_ulong zeros[2] = { 0 };
		cl_queue_properties list[] = { CL_QUEUE_PROPERTIES, properties, 0 };
		lane->queue = i % 2 ? CL(clCreateCommandQueue)(context, device, properties, NULL)
				    : CL(clCreateCommandQueueWithProperties)(
					      context, device, properties ? list : NULL, NULL);
		lane->kernel = CL(clCreateKernel)(program, kernel_names[i % 2], NULL);
		lane->sum = CL(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, sizeof(zeros), zeros,
					       NULL);
		CHECK(lane->queue && lane->kernel && lane->sum);
		lane->timed = workers[i].launched = 0;
	}
}

// The argument is the queues' properties.
static void init(uint64_t argument)
{
	FUNCTIONS(LOOK_UP)
	cl_platform_id platform;
	CHECK(!CL(clGetPlatformIDs)(1, &platform, NULL));
	CHECK(!CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	CHECK(context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL));
	properties = argument;
	create_objects();
}

// The program goes before its kernels, which keep it alive.
static void release(uint64_t unused)
{
	CHECK(!CL(clReleaseProgram)(program));
	for (struct lane *lane = lanes; lane < lanes + WORKERS; lane++) {
		CHECK(!CL(clRetainCommandQueue)(lane->queue));
		CHECK(!CL(clReleaseCommandQueue)(lane->queue));
		CHECK(!CL(clFinish)(lane->queue));
		CHECK(!CL(clReleaseCommandQueue)(lane->queue));
		CHECK(!CL(clReleaseKernel)(lane->kernel));
		CHECK(!CL(clReleaseMemObject)(lane->sum));
	}
}

static void create(uint64_t unused)
{
	create_objects();
}

// Writes so many bytes, copies them, and reads them back. Answers with each step's duration.
static void copy(uint64_t size)
{
	cl_command_queue queue = lanes[0].queue;
	char *bytes = malloc(size);
	cl_mem from = CL(clCreateBuffer)(context, 0, size, NULL, NULL);
	cl_mem to = CL(clCreateBuffer)(context, 0, size, NULL, NULL);
	cl_event events[3];
	CHECK(bytes && from && to);
	memset(bytes, 7, size);
	CHECK(!CL(clEnqueueWriteBuffer)(queue, from, CL_TRUE, 0, size, bytes, 0, NULL, events));
	memset(bytes, 0, size);
	CHECK(!CL(clEnqueueCopyBuffer)(queue, from, to, 0, 0, size, 0, NULL, events + 1));
	CHECK(!CL(clEnqueueReadBuffer)(queue, to, CL_TRUE, 0, size, bytes, 1, events + 1,
				       events + 2));
	CHECK(bytes[size - 1] == 7);
	for (int i = 0; i < 3; i++) {
		struct timing timing = time_and_release(events[i]);
		printf("%s%" PRIu64, i ? ", " : "[", timing.end_ns - timing.start_ns);
	}
	printf("]");
	CHECK(!CL(clReleaseMemObject)(from) && !CL(clReleaseMemObject)(to));
	free(bytes);
}

#ifndef BY_POINTER
// Passes 4 by 2 pixels of 4 bytes through every other kind of copy, and runs one more kernel as a
// task.
static void shapes(uint64_t unused)
{
	cl_command_queue queue = lanes[0].queue;
	const size_t zero[3] = { 0 }, pixels[] = { 4, 2, 1 }, bytes[] = { 16, 2, 1 };
	const char text[32] = "thirty-two bytes, with the last";
	char back[32] = "";
	cl_image_format format = { CL_RGBA, CL_UNSIGNED_INT8 };
	cl_image_desc shape = { CL_MEM_OBJECT_IMAGE2D, 4, 2 };
	cl_mem a = clCreateBuffer(context, 0, 32, NULL, NULL),
	       b = clCreateBuffer(context, 0, 32, NULL, NULL);
	cl_mem x = clCreateImage(context, 0, &format, &shape, NULL, NULL);
	cl_mem y = clCreateImage(context, 0, &format, &shape, NULL, NULL);
	char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 32, 0);
#define LAST 0, NULL, NULL
	CHECK(!clEnqueueWriteImage(queue, x, CL_FALSE, zero, pixels, 0, 0, text, LAST));
	CHECK(!clEnqueueCopyImage(queue, x, y, zero, zero, pixels, LAST));
	CHECK(!clEnqueueCopyImageToBuffer(queue, y, a, zero, pixels, 0, LAST));
	CHECK(!clEnqueueCopyBufferRect(queue, a, b, zero, zero, bytes, 0, 0, 0, 0, LAST));
	CHECK(!clEnqueueReadBufferRect(queue, b, CL_TRUE, zero, zero, bytes, 0, 0, 0, 0, back,
				       LAST));
	CHECK(!clEnqueueWriteBufferRect(queue, a, CL_TRUE, zero, zero, bytes, 0, 0, 0, 0, back,
					LAST));
	CHECK(!clEnqueueCopyBufferToImage(queue, a, x, 0, zero, pixels, LAST));
	CHECK(!clEnqueueReadImage(queue, x, CL_TRUE, zero, pixels, 0, 0, back, LAST));
	CHECK(!clEnqueueSVMMemcpy(queue, CL_TRUE, shared, back, 32, LAST));
	CHECK(strcmp(shared, text) == 0);
	CHECK(!clSetKernelArg(lanes->kernel, 1, sizeof(cl_ulong),
			      &(cl_ulong){ ++workers->launched }));
	CHECK(!clEnqueueTask(queue, lanes->kernel, LAST) && !clFinish(queue));
	clSVMFree(context, shared);
	CHECK(!clReleaseMemObject(a) && !clReleaseMemObject(b));
	CHECK(!clReleaseMemObject(x) && !clReleaseMemObject(y));
}

static cl_int status_of(cl_event event)
{
	cl_int status;
	CHECK(!clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status,
			      NULL));
	return status;
}

// On a queue that is out of order, a kernel passes one that waits; but not if a barrier is between.
static void overtake(uint64_t unused)
{
	struct lane second = { lanes[0].queue, lanes[1].kernel, lanes[1].sum };
	cl_event held, passes, behind, opened = clCreateUserEvent(context, NULL);
	CHECK(!launch(lanes, ++workers[0].launched, &opened, &held));
	CHECK(!launch(&second, ++workers[1].launched, NULL, &passes) &&
	      !clWaitForEvents(1, &passes));
	CHECK(!clEnqueueBarrierWithWaitList(second.queue, 0, NULL, NULL));
	CHECK(!launch(&second, ++workers[1].launched, NULL, &behind) && !clFlush(second.queue));
	usleep(20000); // A wrong order needs time to show.
	CHECK(status_of(held) > CL_RUNNING && status_of(behind) > CL_RUNNING);
	CHECK(!clSetUserEventStatus(opened, CL_COMPLETE) && !clFinish(second.queue));
	CHECK(status_of(held) == CL_COMPLETE && status_of(behind) == CL_COMPLETE);
}

// Answers with the status of an extension's function, which it looks up the first time.
static void extension(uint64_t unused)
{
	static cl_int (*finalize)(void *command_buffer);
	cl_platform_id platform;
	CHECK(!clGetPlatformIDs(1, &platform, NULL));
	if (!finalize)
		finalize = clGetExtensionFunctionAddressForPlatform(platform,
								    "clFinalizeCommandBufferKHR");
	printf("%d", finalize(NULL));
}
#endif

// Answers with the statuses of calls that the driver refuses.
static void err(uint64_t unused)
{
	struct lane *lane = lanes;
	size_t one = 1, many = 1 << 30;
	char byte;
	cl_event none = NULL;
	printf("[%d, ", CL(clEnqueueNDRangeKernel)(lane->queue, lane->kernel, 1, NULL, &one, &many,
						   0, NULL, NULL));
	printf("%d, ", CL(clEnqueueNDRangeKernel)(lane->queue, lane->kernel, 9, NULL, &one, NULL, 0,
						  NULL, &none));
	printf("%d, ",
	       CL(clEnqueueNDRangeKernel)(NULL, lane->kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
	printf("%d]", CL(clEnqueueReadBuffer)(lane->queue, lane->sum, CL_TRUE, 4096, 1, &byte, 0,
					      NULL, NULL));
	CHECK(!none);
}

static cl_event gate;

// Launches one more kernel, which waits for "open".
static void hold(uint64_t unused)
{
	CHECK(gate = CL(clCreateUserEvent)(context, NULL));
	CHECK(!launch(lanes, ++workers[0].launched, &gate, NULL));
}

static void open_gate(uint64_t unused)
{
	CHECK(!CL(clSetUserEventStatus)(gate, CL_COMPLETE) && !CL(clReleaseEvent)(gate));
	CHECK(map_sum(lanes) == workers[0].launched * (workers[0].launched + 1) / 2);
}

static void list(uint64_t unused)
{
	char name[256];
	CHECK(!CL(clGetDeviceInfo)(device, CL_DEVICE_NAME, sizeof(name), name, NULL));
	printf("{\"device\": [\"%p\", \"%s\"], \"program\": \"%p\"", device, name, program);
	// PoCL stamps its events by this clock.
	uint64_t before_ns = now_ns(), raw_ns = read_ns(CLOCK_MONOTONIC_RAW), after_ns = now_ns();
	printf(", \"clock_offset_ns\": [%" PRId64 ", %" PRId64 "]", before_ns - raw_ns,
	       after_ns - raw_ns);
	for (struct lane *lane = lanes; lane < lanes + WORKERS; lane++) {
		cl_uint count;
		CHECK(!CL(clGetCommandQueueInfo)(lane->queue, CL_QUEUE_REFERENCE_COUNT,
						 sizeof(count), &count, NULL));
		printf("%s{\"queue\": \"%p\", \"references\": %u, \"buffer\": \"%p\", \"times\": [",
		       lane == lanes ? ", \"lanes\": [" : ", ", lane->queue, count, lane->sum);
		for (size_t i = 0; i < lane->timed && i < MAX_TIMES; i++)
			printf("%s[%" PRIu64 ", %" PRIu64 "]", i ? ", " : "",
			       lane->times[i].start_ns, lane->times[i].end_ns);
		printf("]}");
	}
	printf("]}");
}

int main(void)
{
	target_begin();
	obey((const struct command[]){ WORKER_COMMANDS,
				       { "init", init, false },
				       { "release", release, false },
				       { "create", create, false },
				       { "copy", copy, true },
#ifndef BY_POINTER
				       { "shapes", shapes, false },
				       { "overtake", overtake, false },
				       { "extension", extension, true },
#endif
				       { "err", err, true },
				       { "hold", hold, false },
				       { "open", open_gate, false },
				       { "list", list, true },
				       { 0 } });
}
