#include "libattach/core/rocm.h"

#define MAX_THUNK_SIZE 512
#define MAX_ROOT_SIZE 256

int32_t rocm_table_offset(const struct runtime_image *image, const char *function,
			  struct cpu_table_source *source)
{
	unsigned char code[MAX_THUNK_SIZE];
	uint64_t size = 0,
		 address = elf_symbol_find(image->reader, &image->dynamic, function, &size);
	if (!address || size > sizeof(code) || !read_bytes(image->reader, address, code, size))
		return -1;
	return cpu_table_offset(code, size, address, source);
}

struct cpu_table_source rocm_table_source(const struct runtime_image *image, const char *function,
					  size_t header_size)
{
	struct cpu_table_source source = { 0 };
	if (rocm_table_offset(image, function, &source) != (int32_t)header_size ||
	    !runtime_owns(image, source.address, sizeof(uint64_t),
			  source.is_function ? PF_X : PF_R | PF_W))
		return (struct cpu_table_source){ 0 };
	return source;
}

// The root lies just before the core table, and says how far. ROCr keeps a second, untouched set of
// tables for itself, which is why we start from what the exported functions use.
uint64_t rocm_hsa_root(const struct runtime_image *image, const struct runtime_facts *facts)
{
	uint64_t core = facts->state_at ? read_word_or_0(image->reader, facts->state_at) : 0;
	if (!core || !runtime_owns(image, core - MAX_ROOT_SIZE, MAX_ROOT_SIZE + 1, PF_R | PF_W))
		return 0;
	for (uint64_t size = sizeof(struct hsa_root); size <= MAX_ROOT_SIZE; size += 8) {
		struct hsa_root root;
		if (READ_VALUE(image->reader, core - size, &root) && root.version.size == size &&
		    root.core == core)
			return core - size;
	}
	return 0;
}

void rocm_describe_hsa(const struct runtime_image *image, struct runtime_facts *ret)
{
	// It is the core table's third entry. The thunks of the first two may do more.
	struct cpu_table_source source =
		rocm_table_source(image, "hsa_system_get_info",
				  sizeof(struct hsa_table_version) + 2 * sizeof(void *));
	ret->state_at = source.is_function ? 0 : source.address;
}

// hsa_init() links the extensions' tables to the root, and hsa_shut_down() resets them.
enum latt_runtime_state rocm_state_of_hsa(const struct runtime_image *image,
					  const struct runtime_facts *facts)
{
	uint64_t core, root = rocm_hsa_root(image, facts);
	if (root)
		return read_word_or_0(image->reader, root + offsetof(struct hsa_root, image))
			       ? LATT_RUNTIME_INITIALISED
			       : LATT_RUNTIME_LOADED;
	bool unset = facts->state_at && READ_VALUE(image->reader, facts->state_at, &core) && !core;
	return unset ? LATT_RUNTIME_LOADED : LATT_RUNTIME_UNKNOWN;
}
