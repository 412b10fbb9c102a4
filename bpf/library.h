// Describing one library of the current process.
#pragma once

#include "bpf/common.h"

// <link.h>
#define LINK_MAP_BIAS 0
#define LINK_MAP_NAME 8
#define LINK_MAP_DYNAMIC 16
#define LINK_MAP_NEXT 24

// Elf64_Phdr
#define PHDR_SIZE 56
#define PHDR_ADDRESS 16
#define PHDR_MEMORY_SIZE 40
#define PHDR_ALIGNMENT 48
#define PT_NOTE 4
#define MAX_SEGMENTS 48

struct note_search {
	uint64_t phdr, found;
};

// Property notes are aligned to 8. The others hold the build id.
static long check_segment(uint32_t index, struct note_search *search)
{
	uint64_t phdr = search->phdr + (uint64_t)index * PHDR_SIZE;
	if ((uint32_t)user_word(phdr) != PT_NOTE || user_word(phdr + PHDR_ALIGNMENT) == 8)
		return 0;
	search->found = phdr;
	return 1;
}

// The header of that segment, or 0.
CHECKED_ALONE uint64_t find_notes(uint64_t phdr, uint32_t count)
{
	struct note_search search = { phdr };
	bpf_loop(count < MAX_SEGMENTS ? count : MAX_SEGMENTS, check_segment, &search, 0);
	return search.found;
}

// As in the vDSO, and in a file that patchelf has rewritten.
INLINE void copy_far_notes(struct watch_library *library)
{
	uint64_t phdr = find_notes(library->phdr, library->phdr_count);
	library->notes_address = 0;
	if (!phdr)
		return;
	uint64_t address = library->bias + user_word(phdr + PHDR_ADDRESS);
	uint64_t end = address + user_word(phdr + PHDR_MEMORY_SIZE);
	if (end - library->head_address > WATCH_HEAD_SIZE &&
	    bpf_probe_read_user(library->notes, sizeof(library->notes), (void *)address) == 0)
		library->notes_address = address;
}

// The loader's entry in a further namespace stands for its real one.
INLINE void describe(const struct watch_layout *layout, uint64_t address, struct watch_library *ret)
{
	uint64_t real = layout->link_map_phdr ? user_word(address + LINK_MAP_REAL) : address;
	uint64_t phdr = real + layout->link_map_phdr, tls = real + layout->link_map_tls_image;
	ret->bias = user_word(real + LINK_MAP_BIAS);
	ret->dynamic = user_word(address + LINK_MAP_DYNAMIC);
	ret->phdr = ret->phdr_count = ret->tls_size = ret->tls_module = 0;
	if (layout->link_map_phdr) {
		ret->phdr = user_word(phdr);
		ret->phdr_count = (uint16_t)user_word(phdr + LINK_MAP_PHDR_TO_PHNUM);
	}
	if (layout->link_map_tls_image && real == address) {
		ret->tls_size = user_word(tls + LINK_MAP_TLS_IMAGE_TO_SIZE);
		ret->tls_module = user_word(tls + LINK_MAP_TLS_IMAGE_TO_MODULE);
	}
	ret->head_address = ret->phdr ? ret->phdr & -(uint64_t)PAGE_SIZE : ret->bias;
	if (bpf_probe_read_user(ret->head, sizeof(ret->head), (void *)ret->head_address))
		ret->head_address = 0;
	copy_far_notes(ret);
}

// The size of a record must be a constant. Returns NULL if the record is dropped.
INLINE struct watch_library *begin_library(const struct subject *subject, uint64_t name,
					   size_t path_size, long *size_ret)
{
	struct watch_library *library =
		begin_record(subject, WATCH_LIBRARY, sizeof(*library) + path_size);
	if (library)
		*size_ret = bpf_probe_read_user_str(library->path, path_size, (const void *)name);
	return library;
}

// Returns false if the record is dropped.
CHECKED_ALONE int send_library(int32_t pid, int64_t time_ns, uint64_t address, uint32_t position)
{
	struct subject subject;
	if (!look_up_subject(pid, time_ns, &subject))
		return false;
	uint64_t name = user_word(address + LINK_MAP_NAME);
	long size = 0;
	struct watch_library *library = begin_library(&subject, name, WATCH_SHORT_PATH, &size);
	if (!library)
		return false;
	if (size == WATCH_SHORT_PATH) {
		bpf_ringbuf_discard(library, wakeup_flag(&subject));
		library = begin_library(&subject, name, WATCH_LONG_PATH, &size);
		if (!library)
			return false;
	}
	library->has_path = size > 0 && size < WATCH_LONG_PATH;
	library->position = position;
	describe(subject.layout, address, library);
	send_record(&subject, library);
	return true;
}
