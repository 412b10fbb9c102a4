#include <errno.h>

#include "agent/runtimes/adapter.h"

// The least call that starts libomp: it makes no worker, and binds no thread to a CPU.
static int initialise(struct runtime *runtime)
{
	int (*get_cancellation)(void) = runtime_function(runtime, "omp_get_cancellation");
	if (!get_cancellation)
		return -ENOTSUP;
	get_cancellation();
	return 0;
}

static const struct runtime_adapter openmp = {
	.name = "openmp",
	.init_calls = "omp_*,__kmpc_global_thread_num,__kmpc_begin,__kmpc_fork_*,GOMP_parallel*",
	.initialise = initialise,
};
RUNTIME_ADAPTER(openmp);
