// A pass over the link map, made while the loader holds its lock and says that all is consistent.
//
// It sends every library's address, and describes those at the end of a list that has grown. So the
// kernel remembers only the lists' lengths, and the engine finds the difference.
#pragma once

#include "bpf/common.h"

#define MAX_LIBRARIES 65536
// While a program starts, the loader moves its own entry along the list.
#define FIRST_ENTRIES 3

// <link.h>, and a namespace's slot in _rtld_global.
#define LINK_MAP_BIAS 0
#define LINK_MAP_NAME 8
#define LINK_MAP_DYNAMIC 16
#define LINK_MAP_NEXT 24
#define R_DEBUG_MAP 8
#define R_DEBUG_STATE 24
#define R_DEBUG_SIZE 40
#define SLOT_COUNT 8

// Elf64_Phdr
#define PHDR_SIZE 56
#define PHDR_ADDRESS 16
#define PHDR_MEMORY_SIZE 40
#define PHDR_ALIGNMENT 48
#define PT_NOTE 4

struct pass {
	struct subject subject;
	uint64_t r_debug, rtld_global;
	uint64_t new_epoch, dropped, broken;

	// The list being walked.
	uint64_t namespace_id;
	uint64_t cursor, position;
	uint64_t new_position, first_new; // Where the libraries to describe begin.
};

INLINE uint64_t slot_of(const struct pass *pass, uint64_t namespace_id)
{
	return pass->rtld_global + namespace_id * pass->subject.layout->namespace_stride;
}

INLINE uint32_t namespace_count(const struct pass *pass)
{
	if (!pass->subject.layout->namespace_stride)
		return 1;
	uint64_t count = user_word(slot_of(pass, GLIBC_NAMESPACES));
	return count > GLIBC_NAMESPACES ? GLIBC_NAMESPACES : count;
}

// As link_map_is_changing().
INLINE bool is_changing(const struct pass *pass, uint32_t namespaces)
{
	bool chained = (uint32_t)user_word(pass->r_debug) >= 2;
	uint64_t debug = pass->r_debug;
	for (uint32_t id = 0; id < GLIBC_NAMESPACES && debug; id++) {
		if ((uint32_t)user_word(debug + R_DEBUG_STATE))
			return true;
		if (chained)
			debug = user_word(debug + R_DEBUG_SIZE);
		else
			debug = id + 1 < namespaces ? slot_of(pass, id + 2) - R_DEBUG_SIZE : 0;
	}
	return false;
}

static long send_list(uint32_t unused, struct pass *pass)
{
	struct watch_list *list = begin_record(&pass->subject, WATCH_LIST, sizeof(*list));
	pass->dropped = !list;
	if (!list)
		return 1;
	uint64_t cursor = pass->cursor, next;
	uint32_t count = 0;
	for (; count < WATCH_LIST_SIZE && cursor; count++, cursor = next) {
		list->addresses[count] = cursor;
		if (bpf_probe_read_user(&next, sizeof(next), (void *)(cursor + LINK_MAP_NEXT)))
			break;
	}
	list->position = pass->position;
	list->namespace_id = pass->namespace_id;
	list->count = count;
	uint64_t new_index = pass->new_position - pass->position;
	if (new_index < WATCH_LIST_SIZE && new_index < list->count)
		pass->first_new = list->addresses[new_index & (WATCH_LIST_SIZE - 1)];
	pass->cursor = cursor;
	pass->position += list->count;
	send_record(&pass->subject, list);
	return count < WATCH_LIST_SIZE || !cursor;
}

// As in the vDSO, and in a file that patchelf has rewritten. Property notes are aligned to 8.
INLINE void copy_far_notes(struct watch_library *library)
{
	library->notes_address = 0;
	for (uint64_t i = 0; i < WATCH_HEAD_SIZE / PHDR_SIZE && i < library->phdr_count; i++) {
		uint64_t phdr = library->phdr + i * PHDR_SIZE;
		if ((uint32_t)user_word(phdr) != PT_NOTE || user_word(phdr + PHDR_ALIGNMENT) == 8)
			continue;
		uint64_t address = library->bias + user_word(phdr + PHDR_ADDRESS);
		uint64_t end = address + user_word(phdr + PHDR_MEMORY_SIZE);
		if (end - library->head_address > WATCH_HEAD_SIZE &&
		    bpf_probe_read_user(library->notes, sizeof(library->notes), (void *)address) ==
			    0)
			library->notes_address = address;
		return;
	}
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

// The size of a record must be a constant. Returns false if the path did not fit.
INLINE bool send_library_sized(struct pass *pass, size_t path_size)
{
	struct watch_library *library =
		begin_record(&pass->subject, WATCH_LIBRARY, sizeof(*library) + path_size);
	pass->dropped = !library;
	if (!library)
		return true;
	const void *name = (const void *)user_word(pass->cursor + LINK_MAP_NAME);
	long size = bpf_probe_read_user_str(library->path, path_size, name);
	if (size == WATCH_SHORT_PATH && path_size == WATCH_SHORT_PATH) {
		bpf_ringbuf_discard(library, wakeup_flag(&pass->subject));
		return false;
	}
	library->has_path = size > 0 && size < WATCH_LONG_PATH;
	library->position = pass->new_position;
	describe(pass->subject.layout, pass->cursor, library);
	send_record(&pass->subject, library);
	return true;
}

static long send_library(uint32_t unused, struct pass *pass)
{
	if (!pass->cursor || pass->dropped)
		return 1;
	if (!send_library_sized(pass, WATCH_SHORT_PATH))
		send_library_sized(pass, WATCH_LONG_PATH);
	pass->cursor = user_word(pass->cursor + LINK_MAP_NEXT);
	pass->new_position++;
	return 0;
}

static long send_namespace(uint32_t id, struct pass *pass)
{
	uint64_t known = pass->subject.state->counts[id & (GLIBC_NAMESPACES - 1)];
	uint64_t start = pass->position;
	pass->namespace_id = id;
	pass->new_position = start + (pass->new_epoch || known <= FIRST_ENTRIES ? 0 : known);
	pass->first_new = 0;
	pass->cursor =
		user_word(pass->subject.layout->namespace_stride ? slot_of(pass, id)
								 : pass->r_debug + R_DEBUG_MAP);
	bpf_loop(MAX_LIBRARIES / WATCH_LIST_SIZE, send_list, pass, 0);
	// A list that loops, or leads nowhere, is not worth describing.
	pass->broken = pass->cursor && !pass->dropped;
	pass->cursor = pass->first_new;
	if (!pass->broken)
		bpf_loop(MAX_LIBRARIES, send_library, pass, 0);
	if (!pass->subject.layout->namespace_stride)
		pass->subject.state->counts[0] = pass->position;
	return pass->dropped || pass->broken;
}

// Takes the lists' lengths from the loader's own counts, and counts the changes if they are lost.
static long note_length(uint32_t id, struct pass *pass)
{
	uint32_t *known = &pass->subject.state->counts[id & (GLIBC_NAMESPACES - 1)];
	uint32_t length = (uint32_t)user_word(slot_of(pass, id) + SLOT_COUNT);
	if (pass->dropped)
		count_loss(&pass->subject, length > *known ? length - *known : *known - length);
	*known = length;
	return 0;
}

INLINE void end_pass(struct pass *pass, uint64_t r_brk, uint64_t epoch)
{
	const struct subject *subject = &pass->subject;
	struct watch_pass_end *end =
		pass->dropped ? NULL : begin_record(subject, WATCH_PASS_END, sizeof(*end));
	pass->dropped = !end;
	if (!end)
		return;
	struct task_struct *task = current_task();
	int64_t load_count = subject->layout->load_count;
	end->epoch = subject->state->epoch = epoch;
	end->load_count = load_count ? user_word(r_brk + load_count) : 0;
	end->pthread = BPF_CORE_READ(task, THREAD_POINTER_FIELD);
	end->passes = ++subject->state->passes;
	end->whole = !pass->broken;
	end->new_epoch = pass->new_epoch;
	send_record(subject, end);
}

INLINE void make_pass(uint64_t r_brk)
{
	struct pass pass = { 0 };
	if (!find_subject(&pass.subject))
		return;
	const struct watch_layout *layout = pass.subject.layout;
	uint64_t epoch = layout->epoch;
	pass.r_debug = r_brk + layout->r_debug;
	pass.rtld_global = r_brk + layout->rtld_global;
	uint32_t namespaces = namespace_count(&pass);
	if (!layout->r_debug || !namespaces || is_changing(&pass, namespaces))
		return;
	// Only the loader that the layout is for runs into our probes.
	pass.subject.state->stale_epoch = 0;
	pass.new_epoch = pass.subject.state->epoch != epoch;
	bpf_loop(namespaces, send_namespace, &pass, 0);
	end_pass(&pass, r_brk, epoch);
	if (layout->namespace_stride)
		bpf_loop(namespaces, note_length, &pass, 0);
	else if (pass.dropped)
		count_loss(&pass.subject, 1);
}
