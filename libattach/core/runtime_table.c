// The runtimes that we know.
#include "libattach/core/mpi_world.h"
#include "libattach/core/rocm.h"
#include "libattach/core/runtime.h"
#include "proto/macros.h"

// The int at `state_at` picks one of `states`.
static enum latt_runtime_state pick(const struct runtime_image *image,
				    const struct runtime_facts *facts,
				    const enum latt_runtime_state *states, size_t count)
{
	uint32_t value;
	if (!facts->state_at || !READ_VALUE(image->reader, facts->state_at, &value) ||
	    value >= count)
		return LATT_RUNTIME_UNKNOWN;
	return states[value];
}

#define PICK(image, facts, ...)                                              \
	pick(image, facts, (const enum latt_runtime_state[]){ __VA_ARGS__ }, \
	     ARRAY_SIZE(((const enum latt_runtime_state[]){ __VA_ARGS__ })))

// Neither OpenMP library says which release it is, but each names the standards that it exports.
static void describe_libgomp(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_symbols(image, "OMP_", ret);
}

// Its constructor does all the work.
static enum latt_runtime_state state_by_constructor(const struct runtime_image *image,
						    const struct runtime_facts *facts)
{
	if (!image->layout->link_map_phdr)
		return LATT_RUNTIME_UNKNOWN;
	return image->entry.init_called ? LATT_RUNTIME_INITIALISED : LATT_RUNTIME_LOADED;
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
	return PICK(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_INITIALISED);
}

static void describe_open_mpi(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_text(image, "ompi_version_string", ret);
	ret->state_at = runtime_variable(image, "ompi_mpi_state");
}

// The steps of ompi_mpi_state_t, divided where MPI_Initialized and MPI_Finalized divide them.
static enum latt_runtime_state state_of_open_mpi(const struct runtime_image *image,
						 const struct runtime_facts *facts)
{
	return PICK(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_LOADED,
		    LATT_RUNTIME_INITIALISED, LATT_RUNTIME_INITIALISED, LATT_RUNTIME_FINALISED,
		    LATT_RUNTIME_FINALISED);
}

// Releases before 4.0 number their states in another way.
static void describe_mpich(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_text(image, "MPII_Version_string", ret);
	if (ret->version[0] >= '4' && ret->version[0] <= '9')
		ret->state_at =
			runtime_tested_variable(image, "PMPI_Initialized", "PMPI_Finalized");
}

static enum latt_runtime_state state_of_mpich(const struct runtime_image *image,
					      const struct runtime_facts *facts)
{
	return PICK(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_INITIALISED,
		    LATT_RUNTIME_FINALISED);
}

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

static void describe_perfstubs(const struct runtime_image *image, struct runtime_facts *ret)
{
	ret->state_at = runtime_variable(image, "perfstubs_initialized");
}

// It has looked for a tool, and found one or none; or it has ended.
static enum latt_runtime_state state_of_perfstubs(const struct runtime_image *image,
						  const struct runtime_facts *facts)
{
	return PICK(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_INITIALISED,
		    LATT_RUNTIME_INITIALISED, LATT_RUNTIME_FINALISED);
}

// clang-format off
const struct runtime_row runtime_table[] = {
	{ "hsa", "rocr", "hsa_amd_pointer_info", NULL, rocm_describe_hsa, rocm_state_of_hsa,
	  .version_in_file_name = true },
	{ "hip", "clr", "hipModuleLaunchKernel", NULL, NULL, rocm_state_of_hip,
	  .reads_other_libraries = true, .version_in_file_name = true },
	{ "roctx", "roctx", "roctxRangePushA", NULL, NULL, state_by_constructor,
	  .version_in_file_name = true },
	{ "opencl", "icd", "clGetPlatformIDs", "libOpenCL", describe_opencl, state_of_opencl,
	  .reads_other_libraries = true },
	{ "cuda", "driver", "cuInit", "libcuda." },
	// libomp has libgomp's functions too, and is often installed under its name.
	{ "openmp", "libomp", "__kmpc_fork_call", NULL, describe_libomp, state_of_libomp },
	{ "openmp", "libgomp", "GOMP_PLUGIN_malloc", NULL, describe_libgomp, state_by_constructor },
	{ "mpi", "openmpi", "ompi_mpi_init", NULL, describe_open_mpi, state_of_open_mpi,
	  .run = mpi_world_of_open_mpi },
	{ "mpi", "mpich", "MPIR_Err_create_code", NULL, describe_mpich, state_of_mpich,
	  .run = mpi_world_of_mpich },
	{ "perfstubs", "perfstubs", "ps_initialize_", NULL, describe_perfstubs, state_of_perfstubs },
};
// clang-format on

const size_t runtime_table_size = ARRAY_SIZE(runtime_table);
