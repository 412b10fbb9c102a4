// AMD's runtimes, by reading: their API tables and states.
#pragma once

#include "cpu_tables.h"
#include "libattach/core/runtime.h"

// Each of HSA's tables begins with this.
struct hsa_table_version {
	uint32_t major, size, step, reserved;
};

// The start of HsaApiTable.
struct hsa_root {
	struct hsa_table_version version;
	uint64_t core, amd, finalizer, image;
};

// Where the exported function finds its entry: the offset in a table, or -1. See
// cpu_table_offset().
int32_t rocm_table_offset(const struct runtime_image *image, const char *function,
			  struct cpu_table_source *source);
// The source of the table whose first entry is that function's, or zeros.
struct cpu_table_source rocm_table_source(const struct runtime_image *image, const char *function,
					  size_t header_size);

// The address of the HsaApiTable that calls go through; 0 if there is none, or none yet.
uint64_t rocm_hsa_root(const struct runtime_image *image, const struct runtime_facts *facts);

// As the hooks of a runtime_row.
void rocm_describe_hsa(const struct runtime_image *image, struct runtime_facts *ret);
enum latt_runtime_state rocm_state_of_hsa(const struct runtime_image *image,
					  const struct runtime_facts *facts);
