// /dev/kfd and the render node: opening them, their memory, their ioctls, and libdrm's few calls.
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>

#define DEVICE_SEALS (F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)

static uint64_t doorbell_handle;

static int open_device(void)
{
	int fd = memfd_create("device", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	fcntl(fd, F_ADD_SEALS, DEVICE_SEALS);
	return fd;
}

static bool is_device(int fd)
{
	int saved = errno;
	bool is = fd >= 0 && fcntl(fd, F_GET_SEALS) == DEVICE_SEALS;
	errno = saved;
	return is;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names.
int open(const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	int mode = va_arg(rest, int);
	va_end(rest);
	if (!strcmp(path, "/dev/kfd") || !strcmp(path, "/dev/dri/renderD128"))
		return open_device();
	return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

// The GPU's own memory keeps PROT_NONE, so that nothing on the host can read it by mistake.
void *mmap(void *address, size_t size, int rights, int flags, int fd, off_t offset)
{
	if (flags & MAP_ANONYMOUS || !is_device(fd))
		return (void *)syscall(SYS_mmap, address, size, rights, flags, fd, offset);
	// Each buffer has a file, so that its mapping no more merges with the next than a real one.
	int buffer = memfd_create("buffer", MFD_CLOEXEC);
	ftruncate(buffer, (off_t)size);
	flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_NORESERVE;
	void *memory = (void *)syscall(SYS_mmap, address, size, rights, flags, buffer, 0L);
	close(buffer);
	if (memory != MAP_FAILED && (uint64_t)offset == DOORBELL_OFFSET)
		queue_doorbells_at(memory);
	return memory;
}

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args)
{
	struct kfd_process_device_apertures *first = (void *)args->kfd_process_device_apertures_ptr;
	if (args->num_of_nodes)
		*first = (struct kfd_process_device_apertures){
			.lds_base = 0x1000000000000,
			.lds_limit = 0x10000ffffffff,
			.scratch_base = 0x2000000000000,
			.scratch_limit = 0x20000ffffffff,
			.gpuvm_base = 0x1000000,
			.gpuvm_limit = 0x7fffffffffff,
			.gpu_id = GPU_ID,
		};
	args->num_of_nodes = 1;
	return 0;
}

static int get_clocks(struct kfd_ioctl_get_clock_counters_args *args)
{
	args->gpu_clock_counter = gpu_ticks();
	args->system_clock_counter = clock_ns(CLOCK_BOOTTIME);
	args->cpu_clock_counter = clock_ns(CLOCK_MONOTONIC_RAW);
	args->system_clock_freq = 1000000000;
	return 0;
}

static int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *args)
{
	static atomic_uint handles;
	args->handle = (uint64_t)GPU_ID << 32 | ++handles;
	args->mmap_offset = 0;
	if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL)
		doorbell_handle = args->handle;
	return 0;
}

static int release(const struct kfd_ioctl_free_memory_of_gpu_args *args)
{
	if (args->handle == doorbell_handle)
		queue_doorbells_at(NULL);
	return 0;
}

static int serve(unsigned long request, void *args)
{
	// The first field of each request about a queue or an event is its id.
	const uint32_t *id = args;
	// By number, since a newer runtime has longer arguments.
	switch (_IOC_NR(request)) {
	case _IOC_NR(AMDKFD_IOC_GET_VERSION):
		*(struct kfd_ioctl_get_version_args *)args =
			(struct kfd_ioctl_get_version_args){ 1, 14 };
		return 0;
	case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
		return get_apertures(args);
	case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
		return get_clocks(args);
	case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
		return allocate(args);
	case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
		return release(args);
	case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
		return queue_create(args);
	case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
		return queue_destroy(*id);
	case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
		return queue_remap(((struct kfd_ioctl_update_queue_args *)args)->queue_id);
	case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
		return queue_set_mask(args);
	case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
		return event_create(args);
	case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
		return event_destroy(*id);
	case _IOC_NR(AMDKFD_IOC_SET_EVENT):
		return event_set(*id, true);
	case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
		return event_set(*id, false);
	case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
		return event_wait(args);
	case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
		((struct kfd_ioctl_set_xnack_mode_args *)args)->xnack_enabled = 0;
		return 0;
	case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
	case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
		((struct kfd_ioctl_map_memory_to_gpu_args *)args)->n_success = 1;
		return 0;
	case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
		((struct kfd_ioctl_get_available_memory_args *)args)->available = 1 << 29;
		return 0;
	case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
	case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
	case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
	case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
	case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
		return 0;
	default:
		return EINVAL;
	}
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list rest;
	va_start(rest, request);
	void *args = va_arg(rest, void *);
	va_end(rest);
	if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || !is_device(fd))
		return (int)syscall(SYS_ioctl, fd, request, args);
	int error = serve(request, args);
	if (error)
		errno = error;
	return error ? -1 : 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int drmOpenRender(int minor)
{
	return open_device();
}

int drmClose(int fd)
{
	return close(fd);
}

int amdgpu_device_initialize(int fd, uint32_t *major_version, uint32_t *minor_version,
			     amdgpu_device_handle *device_handle)
{
	*major_version = 3;
	*minor_version = 49;
	*device_handle = (void *)(intptr_t)fd;
	return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device_handle)
{
	return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device_handle)
{
	return fcntl((int)(intptr_t)device_handle, F_DUPFD_CLOEXEC, 0);
}

const char *amdgpu_get_marketing_name(amdgpu_device_handle dev)
{
	return "Stand-in";
}

int amdgpu_query_gpu_info(amdgpu_device_handle dev, struct amdgpu_gpu_info *info)
{
	*info = (struct amdgpu_gpu_info){ .family_id = AMDGPU_FAMILY_AI,
					  .gpu_counter_freq = 100000 };
	return 0;
}
