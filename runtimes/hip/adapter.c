// The adapter for HIP. Its objects and its work are those of ROCr beneath it, so it has only calls.
#include <errno.h>

#include "agent/gpu/api.h"
#include "agent/gpu/gpu.h"
#include "agent/loader/lock.h"
#include "libattach/core/rocm.h"

#define MAX_TABLE_SIZE 65536

// From HIP 6, each function gets a table from another that makes it on first use. A table begins
// with its size. Two functions must agree on it, since HIP 5's may look alike by chance.
static void add_table(const struct runtime *runtime, const char *first, const char *other,
		      struct gpu_api *api)
{
	struct cpu_table_source source = rocm_table_source(&runtime->image, first, sizeof(size_t));
	if (!source.is_function || rocm_table_offset(&runtime->image, other, &source) < 0)
		return;
	size_t *table = ((size_t * (*)(void)) source.address)();
	if (runtime_owns(&runtime->image, (uint64_t)table, sizeof(*table), PF_R | PF_W) &&
	    *table <= MAX_TABLE_SIZE && *table % sizeof(void *) == 0 &&
	    runtime_owns(&runtime->image, (uint64_t)table, *table, PF_R | PF_W))
		api->tables[api->table_count++] =
			(struct gpu_table){ source, (char *)table, sizeof(*table), *table };
}

static const char *start(struct runtime *runtime)
{
	return runtime_pin(runtime) ? "its library cannot be kept loaded" : NULL;
}

// A thread that is making a table offers it to profilers, for which it needs the loader's lock. So
// we must not wait for the table with that.
static const char *join(struct runtime *runtime)
{
	if (runtime->api)
		return NULL;
	struct gpu_api wanted = { "hip*,__hip*,_Z2?hip*", LATT_API_HIP };
	add_table(runtime, "hipApiName", "hipInit", &wanted);
	if (wanted.table_count)
		add_table(runtime, "__hipPopCallConfiguration", "__hipRegisterFatBinary", &wanted);
	if (loader_lock(LOADER_PATIENCE_MS)) {
		gpu_request_survey();
		return NULL;
	}
	const char *failure = gpu_api_open(runtime, &wanted);
	if (!failure)
		gpu_api_connect(runtime->api);
	loader_unlock();
	return failure;
}

static int initialise(struct runtime *runtime)
{
	int (*init)(unsigned flags) = runtime_function(runtime, "hipInit");
	return init(0) ? -ENODEV : 0;
}

static const struct gpu_adapter gpu = { .start = start, .join = join };

static const struct runtime_adapter hip = {
	.name = "hip",
	.init_calls =
		"hipInit,hipGetDevice,hipGetDeviceCount,hipSetDevice,hipMalloc,hipModuleLoad*",
	.initialise = initialise,
	.gpu = &gpu,
};
RUNTIME_ADAPTER(hip);
