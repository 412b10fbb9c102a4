// Recognising OpenCL's ICD loader.
#include "libattach/core/runtime.h"

static void describe_opencl(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_symbols(image, "OPENCL_", ret);
}

static bool is_no_opencl_driver(void *context, const struct link_entry *library)
{
	const struct runtime_image *image = context;
	return library->namespace_id != image->entry.namespace_id ||
	       library->address == image->entry.address ||
	       !link_entry_symbol(image->reader, library, "clGetExtensionFunctionAddress");
}

// The ICD loader begins by loading the drivers.
static enum latt_runtime_state state_of_opencl(const struct runtime_image *image,
					       const struct runtime_facts *facts)
{
	enum walk_result result =
		link_map_walk(image->reader, image->layout, is_no_opencl_driver, (void *)image);
	if (result == WALK_STOPPED)
		return LATT_RUNTIME_INITIALISED;
	return result == WALK_DONE ? LATT_RUNTIME_LOADED : LATT_RUNTIME_UNKNOWN;
}

static const struct runtime_row rows[] = {
	{ "opencl", "icd", "clGetPlatformIDs", "libOpenCL", describe_opencl, state_of_opencl,
	  .reads_other_libraries = true },
	{ 0 },
};
RUNTIME_ROWS(rows);
