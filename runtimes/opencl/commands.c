// Kernels and copies, as the program enqueues them.
//
// A queue cannot be given profiling once it exists. So, on request, the commands of an old one go
// to a twin that has it, and the queue keeps their place:
//
//     queue:  ... marker              barrier ...
//     twin:          '--> command -->'
#include "agent/gpu/timing.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "runtimes/opencl/flights.h"

// What every call that enqueues has. The wrapper passes on the first four, as they then are.
struct command {
	cl_command_queue target;
	cl_uint wait_count;
	const cl_event *wait_list;
	cl_event *event;

	cl_event *programs_event;
	cl_event marker; // If it goes to the twin.
	struct counted *queue;
	struct flight *flight; // NULL if it is not traced.
};

#define WAITS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define COMMAND_WAITS command.wait_count, command.wait_list, command.event

// A marker on a queue that is out of order would wait for commands that the kernel does not. On
// PoCL it does even if it has a wait list, and the program may then hang.
static cl_command_queue twin_of(struct counted *queue)
{
	cl_context context;
	if (!(gpu_flags() & LATT_GPU_OLD_QUEUES) || !queue->device->has_1_2 ||
	    queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
		return NULL;
	if (queue->twin ||
	    !ASK(clGetCommandQueueInfo, queue->known.handle, CL_QUEUE_CONTEXT, context))
		return queue->twin;
	cl_command_queue none = NULL,
			 twin = opencl_call.clCreateCommandQueue(context, queue->device->handle,
								 CL_QUEUE_PROFILING_ENABLE, NULL);
	if (twin && !atomic_compare_exchange_strong(&queue->twin, &none, twin))
		opencl_call.clReleaseCommandQueue(twin);
	return queue->twin;
}

static void send_to_twin(struct command *command)
{
	cl_command_queue twin = twin_of(command->queue);
	cl_event marker;
	if (!twin || opencl_call.clEnqueueMarkerWithWaitList(command->target, command->wait_count,
							     command->wait_list, &marker))
		return;
	opencl_call.clFlush(command->target);
	command->marker = marker;
	command->target = twin;
	command->wait_count = 1;
	command->wait_list = &command->marker;
	command->flight->timed = true;
}

static void rejoin_queue(const struct command *command)
{
	cl_event event = command->flight->event;
	opencl_call.clFlush(command->target);
	if (opencl_call.clEnqueueBarrierWithWaitList(command->queue->known.handle, 1, &event, NULL))
		opencl_call.clWaitForEvents(1, &event);
}

// Returns whether it is traced.
static bool begin(struct command *command, size_t name_size)
{
	command->queue = opencl_queue(command->target);
	command->flight = command->queue ? opencl_flight_create(name_size) : NULL;
	if (!command->flight)
		return false;
	opencl_flights_land(command->queue, false);
	command->programs_event = command->event;
	command->event = &command->flight->event;
	command->flight->timed = command->queue->properties & CL_QUEUE_PROFILING_ENABLE;
	if (!command->flight->timed)
		send_to_twin(command);
	return true;
}

// Returns whether there is a flight to report.
static bool conclude(struct command *command, cl_int status)
{
	struct flight *flight = command->flight;
	if (!flight)
		return false;
	flight->after_ns = sys_now_ns();
	if (command->marker && !status)
		rejoin_queue(command);
	if (command->marker)
		opencl_call.clReleaseEvent(command->marker);
	// A blocking command whose wait has failed may have an event all the same.
	if (flight->event && command->programs_event) {
		opencl_call.clRetainEvent(flight->event);
		*command->programs_event = flight->event;
	}
	if (status)
		opencl_flight_destroy(flight);
	return !status;
}

static bool is_serialising(void)
{
	return gpu_is_serialising() && opencl.runtime;
}

static bool take_turn(void)
{
	int64_t since_ns = sys_now_ns();
	while (atomic_exchange(&opencl.running_alone, true))
		if (!opencl.runtime || !gpu_waits_on(since_ns))
			return false;
	return true;
}

static void run_alone(struct counted *queue)
{
	int64_t since_ns = sys_now_ns();
	opencl_call.clFlush(queue->known.handle);
	do
		opencl_flights_land(queue, true);
	while ((queue->first || queue->landing) && opencl.runtime && gpu_waits_on(since_ns));
}

// A launch, whose sizes are NULL for a task.
struct launch {
	cl_kernel kernel;
	cl_uint dimensions;
	const size_t *grid, *group;
	bool early, has_turn;
};

static void dispatch(struct flight *flight, const struct launch *launch)
{
	int64_t grid[3], group[3];
	for (cl_uint i = 0; i < 3; i++) {
		bool given = i < launch->dimensions;
		grid[i] = !given ? 1 : launch->grid ? (int64_t)launch->grid[i] : LATT_UNKNOWN;
		group[i] = !given ? 1 : launch->group ? (int64_t)launch->group[i] : LATT_UNKNOWN;
	}
	opencl_adopt_program_of(launch->kernel);
	flight->kernel.launched_ns = flight->before_ns;
	gpu_kernel_dispatched(&flight->kernel, grid, group);
}

static void begin_launch(struct command *command, struct launch *launch)
{
	size_t size = 0;
	if (!opencl_is_traced() ||
	    opencl_call.clGetKernelInfo(launch->kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) ||
	    !begin(command, size + 1))
		return;
	struct flight *flight = command->flight;
	opencl_call.clGetKernelInfo(launch->kernel, CL_KERNEL_FUNCTION_NAME, size, flight->name,
				    NULL);
	flight->kernel = (struct gpu_kernel){
		"opencl",     flight->name,    command->queue->known.id, command->queue->device->id,
		LATT_UNKNOWN, gpu_cause_take()
	};
	// Otherwise the dispatch waits until the driver has accepted it, so that counts are exact.
	launch->early = is_serialising();
	if (launch->early) {
		launch->has_turn = take_turn();
		dispatch(flight, launch);
	}
	flight->before_ns = sys_now_ns();
}

static cl_int end_launch(struct command *command, const struct launch *launch, cl_int status)
{
	if (conclude(command, status)) {
		if (!launch->early)
			dispatch(command->flight, launch);
		opencl_flights_add(command->queue, command->flight);
		if (launch->early)
			run_alone(command->queue);
	}
	if (launch->has_turn)
		opencl.running_alone = false;
	opencl_put(command->queue);
	return status;
}

static cl_int launch_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
			   const size_t *offset, const size_t *grid, const size_t *group, WAITS)
{
	struct command command = { queue, wait_count, wait_list, event };
	struct launch launch = { kernel, dimensions, grid, group };
	begin_launch(&command, &launch);
	cl_int status = opencl_next.clEnqueueNDRangeKernel(command.target, kernel, dimensions,
							   offset, grid, group, COMMAND_WAITS);
	return end_launch(&command, &launch, status);
}

static cl_int launch_task(cl_command_queue queue, cl_kernel kernel, WAITS)
{
	struct command command = { queue, wait_count, wait_list, event };
	struct launch launch = { kernel };
	begin_launch(&command, &launch);
	return end_launch(&command, &launch,
			  opencl_next.clEnqueueTask(command.target, kernel, COMMAND_WAITS));
}

static void begin_copy(struct command *command)
{
	if (!opencl_is_traced() || !begin(command, 0))
		return;
	command->flight->is_copy = true;
	command->flight->before_ns = sys_now_ns();
}

// An end that is in the host's memory is NULL, and has no agent.
static cl_int end_copy(struct command *command, cl_int status, cl_mem from, cl_mem to, size_t bytes)
{
	if (conclude(command, status)) {
		int64_t device = command->queue->device->id;
		opencl_adopt_buffer(from);
		opencl_adopt_buffer(to);
		command->flight->copy =
			(struct gpu_copy){ "opencl", (int64_t)bytes, from ? device : LATT_UNKNOWN,
					   to ? device : LATT_UNKNOWN, gpu_cause_take() };
		opencl_flights_add(command->queue, command->flight);
	}
	opencl_put(command->queue);
	return status;
}

static size_t volume(const size_t *region)
{
	return region[0] * region[1] * region[2];
}

static size_t image_bytes(cl_mem image, const size_t *region)
{
	size_t size = 0;
	return ASK(clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE, size) ? size * volume(region) : 0;
}

#define UNPACK(...) __VA_ARGS__
// `bytes` is worked out only once the driver has found the arguments good.
#define COPY(name, from, to, bytes, parameters, arguments)                                         \
	static cl_int wrap_##name(cl_command_queue queue, UNPACK parameters, WAITS)                \
	{                                                                                          \
		struct command command = { queue, wait_count, wait_list, event };                  \
		begin_copy(&command);                                                              \
		cl_int status = opencl_next.name(command.target, UNPACK arguments, COMMAND_WAITS); \
		return end_copy(&command, status, from, to,                                        \
				command.flight && !status ? (bytes) : 0);                          \
	}

typedef const size_t *triple;

// clang-format off
COPY(clEnqueueReadBuffer, from, NULL, size,
     (cl_mem from, cl_bool blocks, size_t at, size_t size, void *host),
     (from, blocks, at, size, host))
COPY(clEnqueueWriteBuffer, NULL, to, size,
     (cl_mem to, cl_bool blocks, size_t at, size_t size, const void *host),
     (to, blocks, at, size, host))
COPY(clEnqueueCopyBuffer, from, to, size,
     (cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size),
     (from, to, from_at, to_at, size))
COPY(clEnqueueReadBufferRect, from, NULL, volume(region),
     (cl_mem from, cl_bool blocks, triple at, triple host_at, triple region, size_t row,
      size_t slice, size_t host_row, size_t host_slice, void *host),
     (from, blocks, at, host_at, region, row, slice, host_row, host_slice, host))
COPY(clEnqueueWriteBufferRect, NULL, to, volume(region),
     (cl_mem to, cl_bool blocks, triple at, triple host_at, triple region, size_t row,
      size_t slice, size_t host_row, size_t host_slice, const void *host),
     (to, blocks, at, host_at, region, row, slice, host_row, host_slice, host))
COPY(clEnqueueCopyBufferRect, from, to, volume(region),
     (cl_mem from, cl_mem to, triple from_at, triple to_at, triple region, size_t from_row,
      size_t from_slice, size_t to_row, size_t to_slice),
     (from, to, from_at, to_at, region, from_row, from_slice, to_row, to_slice))
COPY(clEnqueueReadImage, from, NULL, image_bytes(from, region),
     (cl_mem from, cl_bool blocks, triple at, triple region, size_t row, size_t slice, void *host),
     (from, blocks, at, region, row, slice, host))
COPY(clEnqueueWriteImage, NULL, to, image_bytes(to, region),
     (cl_mem to, cl_bool blocks, triple at, triple region, size_t row, size_t slice,
      const void *host),
     (to, blocks, at, region, row, slice, host))
COPY(clEnqueueCopyImage, from, to, image_bytes(from, region),
     (cl_mem from, cl_mem to, triple from_at, triple to_at, triple region),
     (from, to, from_at, to_at, region))
COPY(clEnqueueCopyImageToBuffer, from, to, image_bytes(from, region),
     (cl_mem from, cl_mem to, triple from_at, triple region, size_t to_at),
     (from, to, from_at, region, to_at))
COPY(clEnqueueCopyBufferToImage, from, to, image_bytes(to, region),
     (cl_mem from, cl_mem to, size_t from_at, triple to_at, triple region),
     (from, to, from_at, to_at, region))
COPY(clEnqueueSVMMemcpy, NULL, NULL, size,
     (cl_bool blocks, void *to, const void *from, size_t size),
     (blocks, to, from, size))
// clang-format on

static cl_int finish(cl_command_queue handle)
{
	cl_int status = opencl_next.clFinish(handle);
	struct counted *queue = !status && opencl_is_traced() ? opencl_queue(handle) : NULL;
	if (queue)
		opencl_flights_land(queue, true);
	opencl_put(queue);
	return status;
}

#define COPY_WRAPPER(name) OPENCL_WRAPPER(name, wrap_##name)

const struct opencl_wrapper opencl_command_wrappers[] = {
	OPENCL_WRAPPER(clEnqueueNDRangeKernel, launch_range),
	OPENCL_WRAPPER(clEnqueueTask, launch_task),
	OPENCL_WRAPPER(clFinish, finish),
	COPY_WRAPPER(clEnqueueReadBuffer),
	COPY_WRAPPER(clEnqueueWriteBuffer),
	COPY_WRAPPER(clEnqueueCopyBuffer),
	COPY_WRAPPER(clEnqueueReadBufferRect),
	COPY_WRAPPER(clEnqueueWriteBufferRect),
	COPY_WRAPPER(clEnqueueCopyBufferRect),
	COPY_WRAPPER(clEnqueueReadImage),
	COPY_WRAPPER(clEnqueueWriteImage),
	COPY_WRAPPER(clEnqueueCopyImage),
	COPY_WRAPPER(clEnqueueCopyImageToBuffer),
	COPY_WRAPPER(clEnqueueCopyBufferToImage),
	COPY_WRAPPER(clEnqueueSVMMemcpy),
	{ 0 },
};
