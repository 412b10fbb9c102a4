// Devices, queues and programs: their births, their adoption, and their ends.
#include <string.h>

#include "agent/agent.h"
#include "agent/gpu/objects.h"
#include "libattach/core/sys.h"
#include "proto/hash.h"
#include "proto/macros.h"
#include "runtimes/opencl/flights.h"

#define DEVICE_NAME_SIZE 256
#define MAX_PROPERTY_WORDS 32

#define QUEUE LATT_EVENT_GPU_QUEUE_CREATE
#define PROGRAM LATT_EVENT_GPU_CODE_LOAD

struct latt_event opencl_birth_of(enum latt_event_kind kind, const void *handle, bool is_new)
{
	return (struct latt_event){ kind, .time_ns = is_new ? sys_now_ns() : LATT_UNKNOWN,
				    .gpu_object = { .handle = (uint64_t)handle,
						    .size = LATT_UNKNOWN,
						    .agent = LATT_UNKNOWN,
						    .correlation = LATT_UNKNOWN } };
}

// An object shows that the drivers are in, before the control thread looks.
int64_t opencl_announce(const struct latt_event *birth)
{
	struct runtime *runtime = opencl.runtime;
	if (runtime && runtime->state != LATT_RUNTIME_INITIALISED)
		runtime_report(runtime, LATT_RUNTIME_INITIALISED);
	return (int64_t)gpu_object_add(runtime, birth);
}

static struct device *find_device(cl_device_id handle)
{
	FOR_EACH (device, opencl.devices, opencl.device_count)
		if (device->handle == handle)
			return device;
	return NULL;
}

static struct device *adopt_device(cl_device_id handle)
{
	struct device *device = find_device(handle);
	cl_device_type type;
	cl_platform_id platform;
	if (device || !ASK(clGetDeviceInfo, handle, CL_DEVICE_TYPE, type) ||
	    !ASK(clGetDeviceInfo, handle, CL_DEVICE_PLATFORM, platform))
		return device;
	char name[DEVICE_NAME_SIZE];
	struct latt_event birth = opencl_birth_of(LATT_EVENT_GPU_AGENT, handle, false);
	birth.gpu_object.name = ASK(clGetDeviceInfo, handle, CL_DEVICE_NAME, name) ? name : NULL;
	birth.gpu_object.type = type & CL_DEVICE_TYPE_GPU   ? "gpu"
				: type & CL_DEVICE_TYPE_CPU ? "cpu"
							    : "other";
	bool has_1_2 = opencl_version(platform) >= 12;
	uint64_t session = opencl.session;
	int64_t id = opencl_announce(&birth);

	sys_lock(&opencl.lock);
	device = find_device(handle);
	bool full = !device && opencl.device_count == OPENCL_MAX_DEVICES;
	if (!device && !full && id && session == opencl.session) {
		device = &opencl.devices[opencl.device_count];
		*device = (struct device){ handle, id, has_1_2 };
		opencl.device_count++;
	}
	sys_unlock(&opencl.lock);
	if (full)
		gpu_note_loss();
	return device;
}

struct device *opencl_device_of(cl_context context)
{
	cl_device_id devices[OPENCL_MAX_DEVICES];
	size_t size = 0;
	if (opencl_call.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(devices), devices,
					 &size))
		return NULL;
	size_t count = size / sizeof(cl_device_id);
	struct device *device = NULL;
	for (size_t i = 0; i < count; i++)
		device = adopt_device(devices[i]);
	return count == 1 ? device : NULL;
}

struct known **opencl_place_of(enum latt_event_kind kind, const void *handle)
{
	struct known **place = &opencl.buckets[hash_word(0, (uint64_t)handle) % OPENCL_BUCKETS];
	while (*place && ((*place)->handle != handle || (*place)->kind != kind))
		place = &(*place)->next_in_bucket;
	return place;
}

static bool is_queue(const struct counted *object)
{
	return object->known.kind == QUEUE;
}

static void count_reference(const struct counted *object, bool more)
{
	void *handle = object->known.handle;
	if (is_queue(object))
		(more ? opencl_call.clRetainCommandQueue
		      : opencl_call.clReleaseCommandQueue)(handle);
	else
		(more ? opencl_call.clRetainProgram : opencl_call.clReleaseProgram)(handle);
}

static bool has_one_reference(const struct counted *object)
{
	void *handle = object->known.handle;
	cl_uint count = 0;
	bool told = is_queue(object)
			    ? ASK(clGetCommandQueueInfo, handle, CL_QUEUE_REFERENCE_COUNT, count)
			    : ASK(clGetProgramInfo, handle, CL_PROGRAM_REFERENCE_COUNT, count);
	return told && count == 1 && !object->first;
}

static struct counted *take(enum latt_event_kind kind, const void *handle)
{
	sys_lock(&opencl.lock);
	struct counted *object = (struct counted *)*opencl_place_of(kind, handle);
	if (object)
		object->users++;
	sys_unlock(&opencl.lock);
	return object;
}

void opencl_put(struct counted *object)
{
	if (!object)
		return;
	sys_lock(&opencl.lock);
	bool unused = !--object->users;
	if (unused) {
		*(object->previous ? &object->previous->next : &opencl.counted) = object->next;
		if (object->next)
			object->next->previous = object->previous;
	}
	sys_unlock(&opencl.lock);
	if (!unused)
		return;
	for (struct flight *flight = object->first, *next; flight; flight = next) {
		next = flight->next;
		opencl_flight_destroy(flight);
	}
	if (object->twin && !agent->exiting)
		opencl_call.clReleaseCommandQueue(object->twin);
	if (object->held && !agent->exiting)
		count_reference(object, false);
	gpu_release(object, sizeof(*object));
}

// Moves on from one that the caller uses, or from NULL to the first.
static struct counted *take_next(struct counted *object)
{
	sys_lock(&opencl.lock);
	struct counted *next = object ? object->next : opencl.counted;
	if (next)
		next->users++;
	sys_unlock(&opencl.lock);
	opencl_put(object);
	return next;
}

// Takes it out of the table, unless another thread has. The caller uses it.
static bool unlist(struct counted *object)
{
	sys_lock(&opencl.lock);
	struct known **place = opencl_place_of(object->known.kind, object->known.handle);
	bool listed = *place == &object->known;
	if (listed) {
		*place = object->known.next_in_bucket;
		object->users--;
	}
	sys_unlock(&opencl.lock);
	return listed;
}

static void end(struct counted *object)
{
	if (unlist(object))
		gpu_object_remove(object->known.kind, (uint64_t)object->known.handle);
}

// Reports it, and returns it as take() does.
static struct counted *add(const struct latt_event *birth, struct device *device,
			   cl_command_queue_properties properties)
{
	void *handle = (void *)birth->gpu_object.handle;
	// One that has a new object's handle ended unseen.
	struct counted *stale = birth->time_ns == LATT_UNKNOWN ? NULL : take(birth->kind, handle);
	if (stale)
		unlist(stale);
	opencl_put(stale);

	uint64_t session = opencl.session;
	int64_t id = opencl_announce(birth);
	struct counted *object = id ? gpu_allocate(sizeof(*object)) : NULL;
	if (id && !object)
		gpu_note_loss();
	sys_lock(&opencl.lock);
	struct known **place = opencl_place_of(birth->kind, handle);
	if (object && !*place && opencl.runtime && session == opencl.session) {
		*object = (struct counted){ { handle, birth->kind, id },
					    .next = opencl.counted,
					    .users = 1,
					    .device = device,
					    .properties = properties };
		if (object->next)
			object->next->previous = object;
		opencl.counted = object;
		*place = &object->known;
		object = NULL;
	}
	sys_unlock(&opencl.lock);
	gpu_release(object, sizeof(*object));
	return take(birth->kind, handle);
}

static struct counted *add_queue(cl_command_queue handle, bool is_new)
{
	cl_device_id device_handle;
	cl_command_queue_properties properties;
	if (!ASK(clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE, device_handle) ||
	    !ASK(clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES, properties))
		return NULL;
	struct device *device = adopt_device(device_handle);
	if (!device)
		return NULL;
	struct latt_event birth = opencl_birth_of(QUEUE, handle, is_new);
	birth.gpu_object.agent = device->id;
	return add(&birth, device, properties);
}

struct counted *opencl_queue(cl_command_queue handle)
{
	struct counted *queue = take(QUEUE, handle);
	return queue || !handle ? queue : add_queue(handle, false);
}

// Its size stays unknown, since PoCL would compile every kernel to tell it.
static void add_program(cl_program handle, bool is_new)
{
	struct counted *program = take(PROGRAM, handle);
	cl_context context;
	if (!program && ASK(clGetProgramInfo, handle, CL_PROGRAM_CONTEXT, context)) {
		const struct device *device = opencl_device_of(context);
		struct latt_event birth = opencl_birth_of(PROGRAM, handle, is_new);
		birth.gpu_object.agent = device ? device->id : LATT_UNKNOWN;
		program = add(&birth, NULL, 0);
	}
	opencl_put(program);
}

void opencl_adopt_program_of(cl_kernel kernel)
{
	cl_program program;
	if (ASK(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM, program))
		add_program(program, false);
}

// A driver's count may include its own references, which it drops unseen. So an object that
// outlives a release gets one of ours, and has ended when that is the only one left.
static struct counted *before_release(enum latt_event_kind kind, const void *handle)
{
	struct counted *object = opencl_is_traced() ? take(kind, handle) : NULL;
	if (!object)
		return NULL;
	opencl_flights_land(object, true);
	if (object->held)
		return object;
	if (has_one_reference(object)) {
		end(object);
		return object;
	}
	count_reference(object, true);
	if (atomic_exchange(&object->held, true))
		count_reference(object, false);
	gpu_request_poll();
	return object;
}

static void after_release(struct counted *object)
{
	if (object && object->held && has_one_reference(object))
		end(object);
	opencl_put(object);
}

bool opencl_poll(void)
{
	bool again = false;
	for (struct counted *object = NULL; (object = take_next(object));) {
		opencl_flights_land(object, true);
		if (object->held && has_one_reference(object))
			end(object);
		again |= object->first || object->held;
	}
	return again;
}

void opencl_forget(void)
{
	for (struct counted *object = NULL; (object = take_next(object));)
		unlist(object);
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
			  cl_device_id *devices, cl_uint *count_ret)
{
	cl_uint count = 0;
	if (!count_ret && devices)
		count_ret = &count;
	cl_int status = opencl_next.clGetDeviceIDs(platform, type, room, devices, count_ret);
	if (!status && devices && opencl_is_traced())
		FOR_EACH (device, devices, LESSER(room, *count_ret))
			adopt_device(*device);
	return status;
}

static cl_command_queue created_queue(cl_command_queue queue)
{
	if (queue && opencl_is_traced())
		opencl_put(add_queue(queue, true));
	return queue;
}

// Every device must be able to profile a queue on the host.
static bool times_new_queues(void)
{
	return opencl_is_traced() &&
	       (gpu_wants(LATT_EVENT_GPU_KERNEL) || gpu_wants(LATT_EVENT_GPU_COPY));
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
				     cl_command_queue_properties properties, cl_int *status)
{
	if (times_new_queues())
		properties |= CL_QUEUE_PROFILING_ENABLE;
	return created_queue(opencl_next.clCreateCommandQueue(context, device, properties, status));
}

// Returns `given` if it is to stay as it is.
static const cl_queue_properties *with_profiling(const cl_queue_properties *given,
						 cl_queue_properties ret[MAX_PROPERTY_WORDS])
{
	size_t count = 2;
	bool has_flags = false;
	ret[0] = CL_QUEUE_PROPERTIES;
	ret[1] = CL_QUEUE_PROFILING_ENABLE;
	for (const cl_queue_properties *pair = given; pair && *pair; pair += 2) {
		if (pair[0] == CL_QUEUE_PROPERTIES && !has_flags) {
			ret[1] |= pair[1];
			has_flags = true;
		} else if (count + 2 < MAX_PROPERTY_WORDS) {
			ret[count++] = pair[0];
			ret[count++] = pair[1];
		} else {
			return given;
		}
	}
	ret[count] = 0;
	return ret[1] & CL_QUEUE_ON_DEVICE ? given : ret;
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
					  const cl_queue_properties *properties, cl_int *status)
{
	cl_queue_properties copy[MAX_PROPERTY_WORDS];
	if (times_new_queues())
		properties = with_profiling(properties, copy);
	return created_queue(opencl_next.clCreateCommandQueueWithProperties(context, device,
									    properties, status));
}

static cl_int release_queue(cl_command_queue handle)
{
	struct counted *queue = before_release(QUEUE, handle);
	cl_int status = opencl_next.clReleaseCommandQueue(handle);
	after_release(queue);
	return status;
}

typedef void(CL_CALLBACK *build_callback)(cl_program program, void *context);

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
			    const char *options, build_callback callback, void *context)
{
	// The callback may release it.
	bool traced = opencl_is_traced() && !opencl_call.clRetainProgram(program);
	cl_int status =
		opencl_next.clBuildProgram(program, count, devices, options, callback, context);
	if (!traced)
		return status;
	if (!status)
		add_program(program, true);
	struct counted *object = before_release(PROGRAM, program);
	opencl_call.clReleaseProgram(program);
	after_release(object);
	return status;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status)
{
	cl_kernel kernel = opencl_next.clCreateKernel(program, name, status);
	if (kernel && opencl_is_traced())
		add_program(program, false);
	return kernel;
}

static cl_int release_program(cl_program handle)
{
	struct counted *program = before_release(PROGRAM, handle);
	cl_int status = opencl_next.clReleaseProgram(handle);
	after_release(program);
	return status;
}

const struct opencl_wrapper opencl_object_wrappers[] = {
	OPENCL_WRAPPER(clGetDeviceIDs, get_devices),
	OPENCL_WRAPPER(clCreateCommandQueue, create_queue),
	OPENCL_WRAPPER(clCreateCommandQueueWithProperties, create_queue_with),
	OPENCL_WRAPPER(clReleaseCommandQueue, release_queue),
	OPENCL_WRAPPER(clBuildProgram, build_program),
	OPENCL_WRAPPER(clCreateKernel, create_kernel),
	OPENCL_WRAPPER(clReleaseProgram, release_program),
	{ 0 },
};
