// Recognising HIP.
#include "libattach/core/runtime.h"
#include "proto/macros.h"

#define MAX_SEARCHED_SIZE (16 << 20)
#define CHUNK_SIZE 4096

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
static enum latt_runtime_state state_of_hip(const struct runtime_image *image,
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

static const struct runtime_row rows[] = {
	{ "hip", "clr", "hipModuleLaunchKernel", .state = state_of_hip,
	  .reads_other_libraries = true, .version_in_file_name = true },
	{ 0 },
};
RUNTIME_ROWS(rows);
