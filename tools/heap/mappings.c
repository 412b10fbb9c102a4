#include "tools/heap/mappings.h"

#include <string.h>
#include <unistd.h>

#define FIRST_CAPACITY 128

static struct guard guard;
static struct range *ranges; // Highest first, as the kernel hands them out.
static size_t count, capacity;
static uint64_t page_size;

static size_t first_below(uint64_t end)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (ranges[middle].start < end)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool insert(struct range range)
{
	if (count == capacity) {
		size_t larger = capacity * 2 ?: FIRST_CAPACITY;
		struct range *moved = memory_map(larger * sizeof(*moved));
		if (!moved) {
			tally.dropped++;
			return false;
		}
		if (count)
			memcpy(moved, ranges, count * sizeof(*moved));
		memory_unmap(ranges, capacity * sizeof(*moved));
		ranges = moved;
		capacity = larger;
	}
	size_t at = first_below(range.end);
	memmove(ranges + at + 1, ranges + at, (count++ - at) * sizeof(*ranges));
	ranges[at] = range;
	return true;
}

static struct range cut(uint64_t start, uint64_t end)
{
	struct range removed = { 0 };
	for (size_t at; (at = first_below(end)) < count && ranges[at].end > start;) {
		struct range old = ranges[at];
		memmove(ranges + at, ranges + at + 1, (--count - at) * sizeof(*ranges));
		uint64_t gone = old.end - old.start;
		if (old.start < start &&
		    insert((struct range){ old.start, start, old.entry, old.is_counted })) {
			gone -= start - old.start;
			old.is_counted = false;
		}
		if (old.end > end &&
		    insert((struct range){ end, old.end, old.entry, old.is_counted })) {
			gone -= old.end - end;
			old.is_counted = false;
		}
		count_release(old.entry,
			      (struct weight){ old.is_counted ? COUNT_PARTS : 0, (int64_t)gone });
		removed.start = old.start > start ? old.start : start;
		removed.end = removed.end ?: old.end < end ? old.end : end;
		removed.entry = old.entry;
		removed.is_counted = old.is_counted;
	}
	return removed;
}

static uint64_t end_of(const void *address, size_t size)
{
	return ((uint64_t)address + size + page_size - 1) & ~(page_size - 1);
}

void mappings_add(const void *address, size_t size, const struct stack *stack)
{
	if (!tally_enter(&guard))
		return;
	struct range range = { (uint64_t)address, end_of(address, size),
			       table_find(stack, table_text("mmap"), NULL), true };
	cut(range.start, range.end);
	count_allocation(range.entry,
			 (struct weight){ COUNT_PARTS, (int64_t)(range.end - range.start) },
			 insert(range));
	guard_leave(&guard);
}

struct range mappings_remove(const void *address, size_t size)
{
	uint64_t start = (uint64_t)address, end = end_of(address, size);
	if (start % page_size || end <= start || !tally_enter(&guard))
		return (struct range){ 0 };
	struct range removed = cut(start, end);
	guard_leave(&guard);
	return removed;
}

void mappings_restore(struct range range, const struct latt_tool *owner)
{
	if (!range.entry || !tally_enter(&guard))
		return;
	cut(range.start, range.end);
	if (owner == tally.tool && insert(range))
		count_release(range.entry, (struct weight){ range.is_counted ? -COUNT_PARTS : 0,
							    (int64_t)(range.start - range.end) });
	guard_leave(&guard);
}

void mappings_begin(bool is_new_process)
{
	if (is_new_process)
		guard_leave(&guard);
	ranges = NULL;
	count = capacity = 0;
	page_size = (uint64_t)getpagesize();
}

bool mappings_drain(void)
{
	return guard_drain(&guard);
}

void mappings_release(void)
{
	memory_unmap(ranges, capacity * sizeof(*ranges));
}
