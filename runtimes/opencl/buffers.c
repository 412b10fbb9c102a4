// Buffers. The driver announces their ends, by a callback that cannot be taken back. So a buffer
// stays in the table after a detach, and does not get another at each attach.
#include <string.h>

#include "agent/gpu/objects.h"
#include "libattach/core/sys.h"
#include "runtimes/opencl/opencl.h"

#define BUFFER LATT_EVENT_GPU_ALLOC

static void CL_CALLBACK on_buffer_end(cl_mem handle, void *unused)
{
	if (opencl.pid != sys_getpid())
		return;
	sys_lock(&opencl.lock);
	struct known **place = opencl_place_of(BUFFER, handle), *buffer = *place;
	if (buffer)
		*place = buffer->next_in_bucket;
	sys_unlock(&opencl.lock);
	gpu_release(buffer, sizeof(*buffer));
	if (opencl.runtime)
		gpu_object_remove(BUFFER, (uint64_t)handle);
}

// Returns false if it has been reported already, or its end could not be.
static bool list_buffer(cl_mem handle)
{
	sys_lock(&opencl.lock);
	struct known **place = opencl_place_of(BUFFER, handle);
	bool first = !*place;
	if (first && (*place = gpu_allocate(sizeof(**place))))
		**place = (struct known){ handle, BUFFER };
	bool listed = *place, due = listed && (*place)->session != opencl.session;
	if (due)
		(*place)->session = opencl.session;
	sys_unlock(&opencl.lock);
	if (listed &&
	    (!first || !opencl_call.clSetMemObjectDestructorCallback(handle, on_buffer_end, NULL)))
		return due;
	on_buffer_end(handle, NULL);
	gpu_note_loss();
	return false;
}

// A sub-buffer, or an image over a buffer, has no memory of its own.
static void add_buffer(cl_mem handle, bool is_new)
{
	cl_mem whole = NULL;
	while (ASK(clGetMemObjectInfo, handle, CL_MEM_ASSOCIATED_MEMOBJECT, whole) && whole) {
		handle = whole;
		is_new = false;
	}
	size_t size;
	cl_context context;
	if (!ASK(clGetMemObjectInfo, handle, CL_MEM_SIZE, size) ||
	    !ASK(clGetMemObjectInfo, handle, CL_MEM_CONTEXT, context) || !list_buffer(handle))
		return;
	const struct device *device = opencl_device_of(context);
	struct latt_event birth = opencl_birth_of(BUFFER, handle, is_new);
	birth.gpu_object.size = (int64_t)size;
	birth.gpu_object.agent = device ? device->id : LATT_UNKNOWN;
	birth.gpu_object.correlation = is_new ? gpu_correlation() : LATT_UNKNOWN;
	opencl_announce(&birth);
}

void opencl_adopt_buffer(cl_mem buffer)
{
	if (buffer)
		add_buffer(buffer, false);
}

static cl_mem created_buffer(cl_mem buffer)
{
	if (buffer && opencl_is_traced())
		add_buffer(buffer, true);
	return buffer;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
			    cl_int *status)
{
	return created_buffer(opencl_next.clCreateBuffer(context, flags, size, host, status));
}

static cl_mem create_buffer_with(cl_context context, const cl_mem_properties *properties,
				 cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
	return created_buffer(opencl_next.clCreateBufferWithProperties(context, properties, flags,
								       size, host, status));
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
			   const cl_image_desc *shape, void *host, cl_int *status)
{
	return created_buffer(
		opencl_next.clCreateImage(context, flags, format, shape, host, status));
}

// An older driver's table ends before clGetKernelArgInfo().
static bool describes_arguments(cl_kernel kernel)
{
	cl_context context;
	if (!ASK(clGetKernelInfo, kernel, CL_KERNEL_CONTEXT, context))
		return false;
	const struct device *device = opencl_device_of(context);
	return device && device->has_1_2;
}

// Only the kernel's own description tells a buffer from a number of the same size.
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
	cl_int status = opencl_next.clSetKernelArg(kernel, index, size, value);
	if (status || size != sizeof(cl_mem) || !value || !opencl_is_traced())
		return status;
	cl_mem buffer;
	memcpy(&buffer, value, size);
	sys_lock(&opencl.lock);
	const struct known *known = *opencl_place_of(BUFFER, buffer);
	bool reported = known && known->session == opencl.session;
	sys_unlock(&opencl.lock);
	cl_kernel_arg_address_qualifier space = 0;
	if (!reported && describes_arguments(kernel))
		opencl_call.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER,
					       sizeof(space), &space, NULL);
	if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT)
		opencl_adopt_buffer(buffer);
	return status;
}

const struct opencl_wrapper opencl_buffer_wrappers[] = {
	OPENCL_WRAPPER(clCreateBuffer, create_buffer),
	OPENCL_WRAPPER(clCreateBufferWithProperties, create_buffer_with),
	OPENCL_WRAPPER(clCreateImage, create_image),
	OPENCL_WRAPPER(clSetKernelArg, set_argument),
	{ 0 },
};
