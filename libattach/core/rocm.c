#include "libattach/core/rocm.h"

#include "proto/macros.h"

#define MAX_THUNK_SIZE 512
#define MAX_ROOT_SIZE 256
#define MAX_SEARCHED_SIZE (16 << 20)
#define CHUNK_SIZE 4096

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

struct hsa_search {
	const struct runtime_image *image;
	uint64_t start, end;
};

static bool is_not_hsa(void *context, const struct link_entry *library)
{
	struct hsa_search *search = context;
	const struct reader *reader = search->image->reader;
	struct elf_segments segments;
	if (library->namespace_id != search->image->entry.namespace_id ||
	    !link_entry_symbol(reader, library, "hsa_amd_pointer_info") ||
	    !link_entry_segments(reader, library, &segments))
		return true;
	elf_segments_span(&segments, &search->start, &search->end);
	return false;
}

static bool points_into(const struct reader *reader, uint64_t at, uint64_t end,
			const struct hsa_search *hsa)
{
	uint64_t words[CHUNK_SIZE / sizeof(uint64_t)];
	for (; at < end; at += sizeof(words)) {
		size_t size = LESSER(end - at, sizeof(words));
		if (!read_bytes(reader, at, words, size))
			return false;
		FOR_EACH (word, words, size / sizeof(*words))
			if (*word >= hsa->start && *word < hsa->end)
				return true;
	}
	return false;
}

// HIP's own flag is private. But as it starts it copies a table of ROCr's functions into a
// variable, and before that nothing in its zeroed data can point into ROCr.
enum latt_runtime_state rocm_state_of_hip(const struct runtime_image *image,
					  const struct runtime_facts *facts)
{
	struct hsa_search hsa = { image };
	struct elf_segments segments;
	enum walk_result result = link_map_walk(image->reader, image->layout, is_not_hsa, &hsa);
	if (result != WALK_STOPPED || !link_entry_segments(image->reader, &image->entry, &segments))
		return result == WALK_DONE ? LATT_RUNTIME_LOADED : LATT_RUNTIME_UNKNOWN;
	FOR_EACH (segment, segments.headers, segments.count) {
		if (segment->p_type != PT_LOAD || segment->p_memsz <= segment->p_filesz)
			continue;
		uint64_t start = segments.bias + segment->p_vaddr + segment->p_filesz;
		uint64_t size = LESSER(segment->p_memsz - segment->p_filesz, MAX_SEARCHED_SIZE);
		if (points_into(image->reader, ALIGN_UP(start, 8), start + size, &hsa))
			return LATT_RUNTIME_INITIALISED;
	}
	return LATT_RUNTIME_LOADED;
}
