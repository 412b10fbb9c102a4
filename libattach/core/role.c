#include "libattach/core/role.h"

#include <string.h>

#include "proto/macros.h"
#include "proto/strings.h"

// Each prefix ends where the version begins. Python wheels rename what they bundle:
// libgomp-1a2b.so.
static const struct {
	const char *stem;
	const char *role;
} libraries[] = {
	{ "libgomp", "openmp" },       { "libomp", "openmp" },	      { "libiomp5", "openmp" },
	{ "libnvomp", "openmp" },      { "libmpi", "mpi" },	      { "libmpich", "mpi" },
	{ "libopen-pal", "mpi" },      { "libopen-rte", "mpi" },      { "libpmix", "mpi" },
	{ "libucs", "mpi" },	       { "libhsa-runtime64", "gpu" }, { "libamdhip64", "gpu" },
	{ "libcuda", "gpu" },	       { "libcudart", "gpu" },	      { "libpocl", "gpu" },
	{ "libnvidia-opencl", "gpu" },
};

const char *role_of_library(const char *path)
{
	const char *name = path_base_name(path);
	FOR_EACH (library, libraries, ARRAY_SIZE(libraries)) {
		if (!has_prefix(name, library->stem))
			continue;
		char next = name[strlen(library->stem)];
		if (next == '.' || next == '-')
			return library->role;
	}
	return ROLE_APPLICATION;
}
