// A driver's extension functions. They are in no table, so we can only hand out other pointers.
#include "agent/gpu/api.h"
#include "agent/loader/lock.h"
#include "proto/strings.h"
#include "runtimes/opencl/opencl.h"

// The ICD loader asks for those that begin so.
#define OWN_PREFIX "clIcd"

static void *hand_out(const char *name, void *address)
{
	if (!address || !name || has_prefix(name, OWN_PREFIX) || !opencl_is_traced() ||
	    loader_lock(LOADER_PATIENCE_MS))
		return address;
	struct runtime *runtime = opencl.runtime;
	address = runtime ? gpu_api_hand_out(runtime, name, address) : address;
	loader_unlock();
	return address;
}

static void *look_up_for(cl_platform_id platform, const char *name)
{
	return hand_out(name, opencl_next.clGetExtensionFunctionAddressForPlatform(platform, name));
}

static void *look_up(const char *name)
{
	return hand_out(name, opencl_next.clGetExtensionFunctionAddress(name));
}

const struct opencl_wrapper opencl_extension_wrappers[] = {
	OPENCL_WRAPPER(clGetExtensionFunctionAddressForPlatform, look_up_for),
	OPENCL_WRAPPER(clGetExtensionFunctionAddress, look_up),
	{ 0 },
};
