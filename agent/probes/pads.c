#include "agent/probes/pads.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/base/lasting.h"
#include "agent/patch/code_patch.h"
#include "arch/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define MIB (1ULL << 20)
#define LOWEST_ADDRESS MIB // So that a null pointer with an offset still faults.
#define HEAP_ROOM (4096 * MIB)
#define MAX_STACK_ROOM (65536 * MIB)
#define STACK_MARGIN (128 * MIB) // For the kernel's guard, and for a limit that is raised.
#define SEARCH_STEPS 2000
#define CODE_ALIGNMENT 16

struct page {
	struct page *next;
	uint64_t address;
	size_t filled; // 0 for a page of jumps. Others are filled with code, from their start.
	unsigned char taken[CPU_PAGE_SIZE / 8];
};

static struct page *pages;

static struct page *page_at(uint64_t address)
{
	struct page *page = pages;
	while (page && page->address != ALIGN_DOWN(address, CPU_PAGE_SIZE))
		page = page->next;
	return page;
}

// The main thread's stack cannot grow past a mapping.
static bool is_in_way_of_stack(uint64_t address)
{
	static uint64_t top;
	if (!top)
		top = getauxval(AT_RANDOM);
	struct rlimit limit = { RLIM_INFINITY };
	SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	return top - address < LESSER(limit.rlim_cur, MAX_STACK_ROOM) + STACK_MARGIN;
}

static bool is_in_way_of_heap(uint64_t address)
{
	return address - (uint64_t)SYS(brk, 0) < HEAP_ROOM;
}

static bool map_exactly(uint64_t address)
{
	if (address < LOWEST_ADDRESS || address >= CPU_USUAL_ADDRESS_LIMIT ||
	    is_in_way_of_stack(address))
		return false;
	void *got = sys_map((void *)address, CPU_PAGE_SIZE, PROT_READ | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (got && got != (void *)address)
		SYS(munmap, got, CPU_PAGE_SIZE);
	return got == (void *)address;
}

static struct page *add_page(uint64_t address)
{
	address = ALIGN_DOWN(address, CPU_PAGE_SIZE);
	struct page *page = lasting_allocate(sizeof(*page));
	if (!page || !map_exactly(address)) {
		lasting_release(page, sizeof(*page));
		return NULL;
	}
	page->address = address;
	page->next = pages;
	return pages = page;
}

static bool is_byte_free(uint64_t address)
{
	const struct page *page = page_at(address);
	size_t at = address % CPU_PAGE_SIZE;
	if (page)
		return !page->filled && !(page->taken[at / 8] >> at % 8 & 1);
	if (!map_exactly(address - at))
		return false;
	SYS(munmap, address - at, CPU_PAGE_SIZE);
	return true;
}

// All pads have one size, so any that overlaps this one takes its first byte or its last.
bool pad_has_room(uint64_t address)
{
	return is_byte_free(address) && is_byte_free(address + ARCH_JUMP_SIZE - 1);
}

bool pad_has_good_room(uint64_t address)
{
	return !is_in_way_of_heap(address) && pad_has_room(address);
}

int pad_jump(uint64_t address, uint64_t to)
{
	unsigned char jump[ARCH_JUMP_SIZE];
	if (!arch_encode_jump((void *)address, (void *)to, jump))
		return ERANGE;
	if (!pad_has_room(address))
		return EEXIST;
	for (uint64_t byte = address; byte < address + sizeof(jump); byte++) {
		struct page *page = page_at(byte);
		if (!page && !(page = add_page(byte)))
			return EEXIST;
		page->taken[byte % CPU_PAGE_SIZE / 8] |= 1 << byte % 8;
	}
	return code_write((unsigned char *)address, jump, sizeof(jump));
}

static bool is_in_reach(uint64_t from, uint64_t page)
{
	unsigned char jump[ARCH_JUMP_SIZE];
	return arch_encode_jump((void *)from, (void *)page, jump) &&
	       arch_encode_jump((void *)from, (void *)(page + CPU_PAGE_SIZE), jump);
}

// A new page goes above the pad if it can: where the pad is in the heap's way, that adds nothing.
static struct page *page_for_code(uint64_t pad, size_t size)
{
	for (struct page *page = pages; page; page = page->next)
		if (page->filled && page->filled + size <= CPU_PAGE_SIZE &&
		    is_in_reach(pad, page->address))
			return page;
	for (uint64_t step = 1; step < SEARCH_STEPS; step++) {
		uint64_t above = pad + step * MIB, below = pad - step * MIB;
		struct page *page = NULL;
		if (is_in_way_of_heap(pad) || !is_in_way_of_heap(above))
			page = add_page(above);
		if (!page && !is_in_way_of_heap(below))
			page = add_page(below);
		if (page)
			return page;
	}
	return NULL;
}

int pad_jump_to_code(uint64_t address, const void *code, size_t size)
{
	struct page *page = page_for_code(address, size);
	if (!page)
		return ENOMEM;
	uint64_t copy = page->address + page->filled;
	page->filled += ALIGN_UP(size, CODE_ALIGNMENT);
	int error = code_write((unsigned char *)copy, code, size);
	return error ? error : pad_jump(address, copy);
}
