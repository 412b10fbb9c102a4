// Recognising ROCr, AMD's runtime for HSA.
#include "libattach/core/rocm.h"

static const struct runtime_row rows[] = {
	{ "hsa", "rocr", "hsa_amd_pointer_info", NULL, rocm_describe_hsa, rocm_state_of_hsa,
	  .version_in_file_name = true },
	{ 0 },
};
RUNTIME_ROWS(rows);
