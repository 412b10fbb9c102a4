#include <errno.h>

#include "agent/runtimes/adapter.h"

static int initialise(struct runtime *runtime)
{
	int (*init)(unsigned flags) = runtime_function(runtime, "cuInit");
	if (init(0))
		return -ENODEV;
	runtime_report(runtime, LATT_RUNTIME_INITIALISED);
	return 0;
}

static const struct runtime_adapter cuda = {
	.name = "cuda",
	.initialise = initialise,
};
RUNTIME_ADAPTER(cuda);
