#include "runtimes/opencl/tables.h"

#include <string.h>

#include "agent/base/lasting.h"
#include "agent/gpu/api.h"
#include "agent/loader/lock.h"
#include "agent/patch/closure.h"
#include "proto/macros.h"

#define OLDEST_LOADER 12
#define MAX_PLATFORMS 16
#define ICD_2_TAG 0x4f50454e434c3331 // CL_ICD2_TAG_KHR, in place of a table's first entry.

// A table does not give its size. It reaches as far as the version that its platform claims.
#define ENTRY(version, name)                                             \
	{                                                                \
		"cl" #name, offsetof(cl_icd_dispatch, cl##name), version \
	}

// clang-format off
static const struct entry {
	const char *name;
	size_t offset;
	int version;
} entries[] = {
	ENTRY(10, GetPlatformInfo), ENTRY(10, GetDeviceIDs), ENTRY(10, GetDeviceInfo),
	ENTRY(10, CreateContext), ENTRY(10, CreateContextFromType), ENTRY(10, RetainContext),
	ENTRY(10, ReleaseContext), ENTRY(10, GetContextInfo), ENTRY(10, CreateCommandQueue),
	ENTRY(10, RetainCommandQueue), ENTRY(10, ReleaseCommandQueue),
	ENTRY(10, GetCommandQueueInfo), ENTRY(10, CreateBuffer), ENTRY(10, CreateImage2D),
	ENTRY(10, CreateImage3D), ENTRY(10, RetainMemObject), ENTRY(10, ReleaseMemObject),
	ENTRY(10, GetSupportedImageFormats), ENTRY(10, GetMemObjectInfo), ENTRY(10, GetImageInfo),
	ENTRY(10, CreateSampler), ENTRY(10, RetainSampler), ENTRY(10, ReleaseSampler),
	ENTRY(10, GetSamplerInfo), ENTRY(10, CreateProgramWithSource),
	ENTRY(10, CreateProgramWithBinary), ENTRY(10, RetainProgram), ENTRY(10, ReleaseProgram),
	ENTRY(10, BuildProgram), ENTRY(10, GetProgramInfo), ENTRY(10, GetProgramBuildInfo),
	ENTRY(10, CreateKernel), ENTRY(10, CreateKernelsInProgram), ENTRY(10, RetainKernel),
	ENTRY(10, ReleaseKernel), ENTRY(10, SetKernelArg), ENTRY(10, GetKernelInfo),
	ENTRY(10, GetKernelWorkGroupInfo), ENTRY(10, WaitForEvents), ENTRY(10, GetEventInfo),
	ENTRY(10, RetainEvent), ENTRY(10, ReleaseEvent), ENTRY(10, GetEventProfilingInfo),
	ENTRY(10, Flush), ENTRY(10, Finish), ENTRY(10, EnqueueReadBuffer),
	ENTRY(10, EnqueueWriteBuffer), ENTRY(10, EnqueueCopyBuffer), ENTRY(10, EnqueueReadImage),
	ENTRY(10, EnqueueWriteImage), ENTRY(10, EnqueueCopyImage),
	ENTRY(10, EnqueueCopyImageToBuffer), ENTRY(10, EnqueueCopyBufferToImage),
	ENTRY(10, EnqueueMapBuffer), ENTRY(10, EnqueueMapImage), ENTRY(10, EnqueueUnmapMemObject),
	ENTRY(10, EnqueueNDRangeKernel), ENTRY(10, EnqueueTask), ENTRY(10, EnqueueNativeKernel),
	ENTRY(10, EnqueueMarker), ENTRY(10, EnqueueWaitForEvents), ENTRY(10, EnqueueBarrier),
	ENTRY(11, SetEventCallback), ENTRY(11, CreateSubBuffer),
	ENTRY(11, SetMemObjectDestructorCallback), ENTRY(11, CreateUserEvent),
	ENTRY(11, SetUserEventStatus), ENTRY(11, EnqueueReadBufferRect),
	ENTRY(11, EnqueueWriteBufferRect), ENTRY(11, EnqueueCopyBufferRect),
	ENTRY(12, CreateSubDevices), ENTRY(12, RetainDevice), ENTRY(12, ReleaseDevice),
	ENTRY(12, CreateImage), ENTRY(12, CreateProgramWithBuiltInKernels),
	ENTRY(12, CompileProgram), ENTRY(12, LinkProgram), ENTRY(12, UnloadPlatformCompiler),
	ENTRY(12, GetKernelArgInfo), ENTRY(12, EnqueueFillBuffer), ENTRY(12, EnqueueFillImage),
	ENTRY(12, EnqueueMigrateMemObjects), ENTRY(12, EnqueueMarkerWithWaitList),
	ENTRY(12, EnqueueBarrierWithWaitList),
	ENTRY(20, CreateCommandQueueWithProperties), ENTRY(20, CreatePipe), ENTRY(20, GetPipeInfo),
	ENTRY(20, SVMAlloc), ENTRY(20, SVMFree), ENTRY(20, EnqueueSVMFree),
	ENTRY(20, EnqueueSVMMemcpy), ENTRY(20, EnqueueSVMMemFill), ENTRY(20, EnqueueSVMMap),
	ENTRY(20, EnqueueSVMUnmap), ENTRY(20, CreateSamplerWithProperties),
	ENTRY(20, SetKernelArgSVMPointer), ENTRY(20, SetKernelExecInfo),
	ENTRY(21, CloneKernel), ENTRY(21, CreateProgramWithIL), ENTRY(21, EnqueueSVMMigrateMem),
	ENTRY(21, GetDeviceAndHostTimer), ENTRY(21, GetHostTimer), ENTRY(21, GetKernelSubGroupInfo),
	ENTRY(21, SetDefaultDeviceCommandQueue),
	ENTRY(22, SetProgramReleaseCallback), ENTRY(22, SetProgramSpecializationConstant),
	ENTRY(30, CreateBufferWithProperties), ENTRY(30, CreateImageWithProperties),
	ENTRY(30, SetContextDestructorCallback),
};
// clang-format on

// It lasts for good, since a thread may be on its way through.
struct diversion {
	void **slot;
	void *original, *closure;
	const struct gpu_function *_Atomic function; // NULL while it is not in use.
	struct diversion *older;
};

static struct diversion *newest;

const char *opencl_tables_prepare(const struct runtime *runtime)
{
	FOR_EACH (entry, entries, ARRAY_SIZE(entries)) {
		void *function = runtime_function(runtime, entry->name);
		if (!function && entry->version <= OLDEST_LOADER)
			return "its ICD loader lacks functions of OpenCL 1.2; use a newer "
			       "libOpenCL";
		memcpy((char *)&opencl_call + entry->offset, &function, sizeof(function));
	}
	return NULL;
}

// A call that has not been seen starts again at the top of its chain, and so comes here twice.
static void *divert(void *context, struct call_frame *frame)
{
	const struct diversion *diversion = context;
	const struct gpu_function *function = diversion->function;
	const struct gpu_thread *thread = function && opencl.runtime ? gpu_thread() : NULL;
	if (!thread || thread->depth == GPU_MAX_CALL_DEPTH)
		return diversion->original;
	const struct gpu_call *outer = thread->depth ? &thread->calls[thread->depth - 1] : NULL;
	bool seen = outer && outer->runtime == function->runtime &&
		    outer->stack > (const void *)&frame->return_address;
	return seen ? diversion->original : function->chain.head;
}

// One never changes its original: a profiler may have come since, and taken us for its own.
static struct diversion *diversion_for(void **slot)
{
	struct diversion *diversion = newest;
	while (diversion && diversion->slot != slot)
		diversion = diversion->older;
	if (diversion || !(diversion = lasting_allocate(sizeof(*diversion))))
		return diversion;
	*diversion =
		(struct diversion){ slot, *slot, closure_create(divert, diversion), NULL, newest };
	return diversion->closure ? newest = diversion : NULL;
}

static void divert_table(const struct gpu_api *api, char *table, int version)
{
	FOR_EACH (entry, entries, ARRAY_SIZE(entries)) {
		void **slot = (void **)(table + entry->offset);
		const struct gpu_function *function = gpu_api_find(api, entry->name);
		if (entry->version > version || !function || !*slot)
			continue;
		struct diversion *diversion = diversion_for(slot);
		if (!diversion) {
			gpu_note_gap("the agent has no room for another OpenCL driver's table");
			return;
		}
		diversion->function = function;
		slot_write(slot, diversion->original, diversion->closure);
	}
}

// A loader that knows version 2 of cl_khr_icd fills a table of its own for a driver that does too,
// and calls through that. Each object then has it in its second word.
static void divert_platform(const struct gpu_api *api, cl_platform_id platform, int version)
{
	char *const *tables = (char *const *)platform;
	divert_table(api, tables[0], version);
	if (*(const uint64_t *)tables[0] == ICD_2_TAG && tables[1])
		divert_table(api, tables[1], version);
}

bool opencl_tables_divert(const struct runtime *runtime)
{
	cl_platform_id platforms[MAX_PLATFORMS];
	int versions[MAX_PLATFORMS];
	cl_uint count = 0;
	cl_api_clGetPlatformIDs get_platforms = runtime_function(runtime, "clGetPlatformIDs");
	if (get_platforms(MAX_PLATFORMS, platforms, &count))
		return true;
	count = LESSER(count, MAX_PLATFORMS);
	for (size_t i = 0; i < count; i++) {
		// Only the objects of an installable driver begin with a table.
		size_t size;
		bool is_icd = !opencl_call.clGetPlatformInfo(
			platforms[i], CL_PLATFORM_ICD_SUFFIX_KHR, 0, NULL, &size);
		versions[i] = is_icd ? opencl_version(platforms[i]) : 0;
	}
	if (loader_lock(LOADER_PATIENCE_MS))
		return false;
	for (size_t i = 0; i < count; i++)
		if (versions[i])
			divert_platform(runtime->api, platforms[i], versions[i]);
	loader_unlock();
	return true;
}

void opencl_tables_restore(void)
{
	for (struct diversion *each = newest; each; each = each->older) {
		each->function = NULL;
		slot_write(each->slot, each->closure, each->original);
	}
}
