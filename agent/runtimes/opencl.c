#include <errno.h>

#include "agent/runtimes/adapter.h"

static int initialise(struct runtime *runtime)
{
	int32_t (*get_platform_ids)(uint32_t, void *, uint32_t *) =
		runtime_function(runtime, "clGetPlatformIDs");
	uint32_t count = 0;
	if (get_platform_ids(0, NULL, &count) || !count)
		return -ENODEV;
	runtime_report(runtime, LATT_RUNTIME_INITIALISED);
	return 0;
}

static const struct runtime_adapter opencl = {
	.name = "opencl",
	.initialise = initialise,
};
RUNTIME_ADAPTER(opencl);
