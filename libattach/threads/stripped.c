#include "libattach/threads/stripped.h"

#include "arch/engine.h"
#include "proto/macros.h"

#define MAX_REFERENCES 512
// start_thread and the other helpers of pthread_create lie just before it, in the same source file.
#define HELPERS_SIZE 8192
// The functions for the two events are empty, and the one follows the other.
#define EVENT_FUNCTION_SIZE 16
#define LIST_TRIES 16

struct code {
	const struct reader *reader;
	uint64_t address, size;
};

struct references {
	size_t count;
	uint64_t targets[MAX_REFERENCES];
};

static struct references find(const struct code *code, enum reference_kind kind)
{
	struct references found;
	found.count = arch_find_references(code->reader, code->address, code->size, kind,
					   found.targets, MAX_REFERENCES);
	return found;
}

static size_t count_of(const struct references *references, uint64_t target)
{
	size_t count = 0;
	FOR_EACH (each, references->targets, references->count)
		count += *each == target;
	return count;
}

static bool refers_to(const struct code *code, enum reference_kind kind, uint64_t target)
{
	struct references references = find(code, kind);
	return count_of(&references, target);
}

// 0 unless they all agree.
static uint64_t only_target(const struct references *references)
{
	return references->count && count_of(references, *references->targets) == references->count
		       ? *references->targets
		       : 0;
}

// Most of the places where the helpers take a lock take this one; pthread_create does so to
// reuse a stack and to add one. The lock of the default attributes comes close in that alone.
static uint64_t find_stack_cache_lock(const struct code *create, const struct code *helpers)
{
	struct references in_create = find(create, REFERENCE_LOCK);
	struct references in_helpers = find(helpers, REFERENCE_LOCK);
	FOR_EACH (lock, in_helpers.targets, in_helpers.count)
		if (count_of(&in_helpers, *lock) > GREATER(in_helpers.count / 2, 2) &&
		    count_of(&in_create, *lock) >= 2)
			return *lock;
	return 0;
}

// To announce a thread, pthread_create checks the mask, pushes it onto a list, and calls a
// function. start_thread does the same as a thread ends.
static void find_events(const struct code *create, const struct code *helpers,
			struct glibc_layout *layout)
{
	struct references lists = find(create, REFERENCE_PUSH);
	struct references calls = find(create, REFERENCE_CALL_AFTER_PUSH);
	uint64_t list = only_target(&lists), function = only_target(&calls);
	if (!list || !function || !refers_to(create, REFERENCE_INT, list + sizeof(uint64_t)) ||
	    !refers_to(helpers, REFERENCE_INT, list + sizeof(uint64_t)) ||
	    !refers_to(helpers, REFERENCE_PUSH, list) ||
	    !refers_to(helpers, REFERENCE_CALL, function + EVENT_FUNCTION_SIZE))
		return;
	layout->last_event = list;
	layout->event_mask = list + sizeof(uint64_t);
	layout->create_event = function;
	layout->death_event = function + EVENT_FUNCTION_SIZE;
}

static uint64_t find_thread_count(const struct code *all)
{
	struct references raised = find(all, REFERENCE_INCREMENT);
	uint64_t count = only_target(&raised);
	return count && refers_to(all, REFERENCE_DECREMENT, count) ? count : 0;
}

// A list may be in the middle of a change.
static bool is_list_head(const struct reader *reader, uint64_t address)
{
	for (int tries = 0; tries < LIST_TRIES; tries++) {
		uint64_t next = read_word_or_0(reader, address);
		if (next && read_word_or_0(reader, next + sizeof(next)) == address)
			return true;
	}
	return false;
}

// pthread_create adds to two lists. That of its own stacks has an initialiser, so it is in .data;
// that of the user's is in .bss.
static uint64_t find_list(const struct code *create, const struct elf_segments *segments,
			  bool in_bss)
{
	struct references stores = find(create, REFERENCE_STORE), heads = { 0 };
	FOR_EACH (store, stores.targets, stores.count) {
		const Elf64_Phdr *segment = elf_segment_holding(segments, *store);
		if (segment &&
		    in_bss == (*store - segments->bias - segment->p_vaddr >= segment->p_filesz) &&
		    is_list_head(create->reader, *store))
			heads.targets[heads.count++] = *store;
	}
	return only_target(&heads);
}

// The members of a descriptor that the hooks write to.
static bool uses_known_members(const struct code *all, const struct glibc_layout *layout)
{
	const uint64_t offsets[] = { layout->pthread_report_events, layout->pthread_start_routine,
				     layout->pthread_eventbuf + PTHREAD_EVENTBUF_NUMBER,
				     layout->pthread_eventbuf + PTHREAD_EVENTBUF_DATA,
				     layout->pthread_nextevent };
	FOR_EACH (offset, offsets, ARRAY_SIZE(offsets))
		if (!arch_code_uses_member(all->reader, all->address, all->size, *offset))
			return false;
	return true;
}

void stripped_complete_layout(const struct reader *reader, const struct link_entry *libpthread,
			      const struct elf_dynamic *dynamic, struct glibc_layout *layout)
{
	struct code create = { reader };
	struct elf_segments segments;
	create.address = elf_symbol_find(reader, dynamic, "pthread_create", &create.size);
	if (!create.address || !link_entry_segments(reader, libpthread, &segments))
		return;
	struct code helpers = { reader, create.address - HELPERS_SIZE, HELPERS_SIZE };
	struct code all = { reader, helpers.address, helpers.size + create.size };
	if (!layout->stack_cache_lock)
		layout->stack_cache_lock = find_stack_cache_lock(&create, &helpers);
	if (!layout->create_event || !layout->death_event)
		find_events(&create, &helpers, layout);
	if (!layout->thread_count)
		layout->thread_count = find_thread_count(&all);
	if (!layout->stack_used)
		layout->stack_used = find_list(&create, &segments, false);
	if (!layout->stack_user)
		layout->stack_user = find_list(&create, &segments, true);
	if (!uses_known_members(&all, layout))
		layout->create_event = layout->death_event = 0;
}
