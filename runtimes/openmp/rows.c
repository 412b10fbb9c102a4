// Recognising OpenMP's libraries.
#include "libattach/core/runtime.h"

// Neither OpenMP library says which release it is, but each names the standards that it exports.
static void describe_libgomp(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_symbols(image, "OMP_", ret);
}

// __kmp_init_serial
static void describe_libomp(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_symbols(image, "OMP_", ret);
	ret->state_at =
		runtime_tested_variable(image, "omp_get_cancellation", "omp_get_max_task_priority");
}

static enum latt_runtime_state state_of_libomp(const struct runtime_image *image,
					       const struct runtime_facts *facts)
{
	return RUNTIME_PICK_STATE(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_INITIALISED);
}

static const struct runtime_row rows[] = {
	// libomp has libgomp's functions too, and is often installed under its name.
	{ "openmp", "libomp", "__kmpc_fork_call", NULL, describe_libomp, state_of_libomp },
	{ "openmp", "libgomp", "GOMP_PLUGIN_malloc", NULL, describe_libgomp,
	  runtime_state_by_constructor },
	{ 0 },
};
RUNTIME_ROWS(rows);
