// What a process's resident memory is used for.
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/inspect/inspection.h"
#include "proto/macros.h"
#include "proto/strings.h"

// glibc's malloc. Each further arena is made of heaps of this size and alignment, and a large block
// has a mapping to itself.
#define HEAP_SIZE (64UL << 20)
#define CHUNK_HEADER_SIZE 16
#define CHUNK_FLAGS 7
#define CHUNK_IS_MAPPED 2
#define SMALLEST_MAPPED_CHUNK (4UL * CPU_PAGE_SIZE)

// The uses that every process has. Each library's comes next, and then those of named mappings.
enum {
	USE_HEAP,
	USE_STACKS,
	USE_ANONYMOUS,
};

// Addresses whose use is known. The kernel joins like neighbours, so a mapping can hold several.
struct claim {
	uint64_t start, end;
	size_t use;
};

struct accounts {
	struct inspection *inspection;
	const struct residency *residency;
	size_t claim_count, use_count;
	struct claim *claims; // By address.
	struct latt_memory_use *uses;
	bool failed;
};

static void add_use(struct accounts *accounts, const char *kind, const char *name, uint64_t bytes)
{
	struct latt_memory_use *use = ARRAY_APPEND(accounts->uses, accounts->use_count);
	if (use)
		*use = (struct latt_memory_use){ kind, name, (int64_t)bytes };
	accounts->failed |= !use;
}

static void add_claim(struct accounts *accounts, uint64_t start, uint64_t end, size_t use)
{
	if (start >= end)
		return;
	struct claim *claim = ARRAY_APPEND(accounts->claims, accounts->claim_count);
	if (claim)
		*claim = (struct claim){ ALIGN_DOWN(start, CPU_PAGE_SIZE),
					 ALIGN_UP(end, CPU_PAGE_SIZE), use };
	accounts->failed |= !claim;
}

static void claim_library(struct accounts *accounts, struct library *library)
{
	loader_find_span(&accounts->inspection->loader, library);
	uint64_t start = library->start, end = library->end;
	add_claim(accounts, start, library->gap.start, accounts->use_count);
	add_claim(accounts, GREATER(start, library->gap.end), end, accounts->use_count);
	add_use(accounts, "library", library->path, 0);
}

static int compare_claims(const void *a, const void *b)
{
	const struct claim *first = a, *second = b;
	if (first->start != second->start)
		return first->start < second->start ? -1 : 1;
	return COMPARE(first->use, second->use);
}

static void make_claims(struct accounts *accounts)
{
	const struct inspection *inspection = accounts->inspection;
	add_use(accounts, "heap", NULL, 0);
	add_use(accounts, "stacks", NULL, 0);
	add_use(accounts, "anonymous", NULL, 0);
	FOR_EACH (library, inspection->loader.libraries, inspection->loader.count)
		if (!library->entry.proxy)
			claim_library(accounts, library);
	FOR_EACH (thread, inspection->threads.threads, inspection->threads.count)
		add_claim(accounts, thread->entry.stack_low, thread->entry.stack_high, USE_STACKS);
	if (accounts->claims)
		qsort(accounts->claims, accounts->claim_count, sizeof(struct claim),
		      compare_claims);
}

static void charge(struct accounts *accounts, size_t use, uint64_t start, uint64_t end)
{
	accounts->uses[use].resident += (int64_t)residency_within(accounts->residency, start, end);
}

// The size of the heap or large block of malloc's that begins at `start`, or 0.
static uint64_t malloc_size_at(const struct accounts *accounts, uint64_t start, uint64_t end)
{
	const struct loader *loader = &accounts->inspection->loader;
	uint64_t words[4];
	// Reading a page would bring it in.
	if (loader->kind != LIBC_GLIBC || start >= end ||
	    !residency_may_hold(accounts->residency, start) ||
	    !READ_VALUE(&loader->process->reader, start, &words))
		return 0;
	// A heap_info: its arena, which follows one of these; the heap before; two sizes.
	if (start % HEAP_SIZE == 0 && words[0] && words[0] % HEAP_SIZE < CPU_PAGE_SIZE &&
	    words[1] % HEAP_SIZE == 0 && words[2] && words[2] <= words[3] &&
	    words[3] <= HEAP_SIZE && words[3] % CPU_PAGE_SIZE == 0)
		return LESSER(words[3], end - start);
	// From glibc 2.43 a block's size leaves its header out.
	uint64_t size = words[1] & ~(uint64_t)CHUNK_FLAGS;
	size += size % CPU_PAGE_SIZE ? CHUNK_HEADER_SIZE : 0;
	bool is_block = !words[0] && (words[1] & CHUNK_FLAGS) == CHUNK_IS_MAPPED &&
			size % CPU_PAGE_SIZE == 0 && size >= SMALLEST_MAPPED_CHUNK &&
			size <= end - start;
	return is_block ? size : 0;
}

// Behind other memory, only an arena's heap can be found, by its alignment.
static void charge_nameless(struct accounts *accounts, uint64_t start, uint64_t end)
{
	for (uint64_t next; start < end; start = next) {
		uint64_t size = malloc_size_at(accounts, start, end);
		next = size ? start + size : LESSER(ALIGN_UP(start + 1, HEAP_SIZE), end);
		charge(accounts, size ? USE_HEAP : USE_ANONYMOUS, start, next);
	}
}

static void charge_unclaimed(struct accounts *accounts, const struct mapping *mapping,
			     uint64_t start, uint64_t end)
{
	const char *name = mapping->name;
	if (start >= end)
		return;
	if (strcmp(name, "[heap]") == 0 || has_prefix(name, "[anon: glibc: malloc")) {
		charge(accounts, USE_HEAP, start, end);
	} else if (strcmp(name, "[stack]") == 0) {
		charge(accounts, USE_STACKS, start, end);
	} else if (*name) {
		add_use(accounts, *name == '/' ? "file" : "other",
			pool_copy_text(accounts->inspection->pool, name),
			residency_within(accounts->residency, start, end));
	} else if (residency_within(accounts->residency, start, end)) {
		charge_nameless(accounts, start, end);
	}
}

// Most mappings are claimed, and the kernel is asked only about the others that hold something.
static void charge_between_claims(struct accounts *accounts, uint64_t start, uint64_t end)
{
	const struct residency *residency = accounts->residency;
	struct mapping mapping;
	for (uint64_t next; (next = residency_next(residency, start)) < end &&
			    maps_cursor_seek(residency->maps, next, &mapping);
	     start = mapping.end)
		charge_unclaimed(accounts, &mapping, GREATER(start, mapping.start),
				 LESSER(end, mapping.end));
}

// Where claims overlap, as for a stack inside a library's data, the one that begins first wins.
static void charge_all(struct accounts *accounts)
{
	uint64_t at = 0;
	FOR_EACH (claim, accounts->claims, accounts->claim_count) {
		if (claim->end <= at)
			continue;
		charge_between_claims(accounts, at, claim->start);
		charge(accounts, claim->use, GREATER(at, claim->start), claim->end);
		at = claim->end;
	}
	charge_between_claims(accounts, at, UINT64_MAX);
}

static int compare_names(const void *a, const void *b)
{
	const struct latt_memory_use *first = a, *second = b;
	int order = strcmp(first->kind, second->kind);
	return order ? order
		     : strcmp(first->name ? first->name : "", second->name ? second->name : "");
}

static int compare_sizes(const void *a, const void *b)
{
	const struct latt_memory_use *first = a, *second = b;
	if (first->resident == second->resident)
		return compare_names(a, b);
	return first->resident > second->resident ? -1 : 1;
}

static void list_uses(struct accounts *accounts, struct latt_memory *memory)
{
	struct pool *pool = accounts->inspection->pool;
	struct latt_memory_use *uses =
		POOL_ARRAY(pool, struct latt_memory_use, accounts->use_count);
	const struct latt_memory_use **list =
		POOL_ARRAY(pool, const struct latt_memory_use *, accounts->use_count);
	if (!uses || !list)
		return;
	qsort(accounts->uses, accounts->use_count, sizeof(*uses), compare_names);
	size_t count = 0;
	FOR_EACH (use, accounts->uses, accounts->use_count) {
		memory->resident += use->resident;
		if (count && compare_names(use, &uses[count - 1]) == 0)
			uses[count - 1].resident += use->resident;
		else if (use->resident)
			uses[count++] = (struct latt_memory_use){ use->kind,
								  pool_copy_text(pool, use->name),
								  use->resident };
	}
	qsort(uses, count, sizeof(*uses), compare_sizes);
	for (size_t i = 0; i < count; i++)
		list[i] = &uses[i];
	memory->uses = list;
	memory->use_count = count;
}

static void describe_limits(struct inspection *inspection, const struct memory_facts *facts,
			    struct latt_memory *memory)
{
	const struct latt_process *process = inspection->loader.process;
	int64_t swapped_kb = task_status_number(process, process->live_tid, "VmSwap", -1);
	memory->swapped = swapped_kb < 0 ? LATT_UNKNOWN : swapped_kb * 1024;
	memory->cgroup_limit = memory->cgroup_usage = LATT_UNKNOWN;
	memory->why_no_cgroup = facts->why_no_cgroup;
	if (facts->why_no_cgroup)
		return;
	memory->cgroup = pool_copy_text(inspection->pool, facts->cgroup.path);
	memory->cgroup_limit = facts->cgroup.limit;
	memory->cgroup_usage = facts->cgroup.usage;
}

struct latt_error *inspect_memory(struct inspection *inspection)
{
	struct memory_facts *facts = &inspection->memory_facts;
	struct accounts accounts = { inspection, &facts->residency };
	make_claims(&accounts);
	struct latt_memory *memory = POOL_ARRAY(inspection->pool, struct latt_memory, 1);
	bool has_facts = memory_facts_finish(facts, inspection->loader.process);
	if (has_facts && !accounts.failed)
		charge_all(&accounts);
	if (!has_facts || facts->residency.maps->failed) {
		inspection_note_gap(inspection, "memory",
				    "the kernel does not say what is resident");
	} else if (memory && !accounts.failed) {
		list_uses(&accounts, memory);
		describe_limits(inspection, facts, memory);
		inspection->snapshot->memory = memory;
		const char *why = inspection_why_no_glibc(inspection);
		if (why)
			inspection_note_gap(inspection, "memory",
					    "some stacks and heaps may count as anonymous: %s",
					    why);
	}
	free(accounts.claims);
	free(accounts.uses);
	return accounts.failed ? error_no_memory() : NULL;
}
