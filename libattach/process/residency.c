#include "libattach/process/residency.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/strings.h"

// struct pm_scan_arg and struct page_region, from Linux 6.7.
struct page_scan {
	uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
	uint64_t inverted, required, any_of, returned;
};
struct page_region {
	uint64_t start, end, categories;
};
#define PAGE_SCAN _IOWR('f', 16, struct page_scan)
#define PAGE_PRESENT (1 << 3)
#define PAGE_SHARED_ZEROS (1 << 5)

// The process cannot map or unmap during a call, so each one is kept short.
#define PAGES_PER_SCAN 32768
// No more than the kernel's own buffer: after a second round it may say that it got less far.
#define REGIONS_PER_SCAN 256

static bool add_run(struct residency *residency, struct resident_run run)
{
	struct resident_run *slot = ARRAY_APPEND(residency->runs, residency->count);
	if (slot)
		*slot = run;
	return slot;
}

static uint64_t end_of_mappings(struct maps_cursor *maps, uint64_t address)
{
	for (struct mapping mapping; maps_cursor_seek(maps, address, &mapping);)
		address = mapping.end;
	return ALIGN_UP(address, CPU_PAGE_SIZE);
}

static bool scan_pages(struct residency *residency, int directory, uint64_t end)
{
	AUTO_CLOSE int fd = openat(directory, "pagemap", O_RDONLY | O_CLOEXEC);
	struct page_region regions[REGIONS_PER_SCAN];
	struct page_scan scan = { .size = sizeof(scan),
				  .end = end,
				  .regions = (uintptr_t)regions,
				  .region_count = ARRAY_SIZE(regions),
				  .max_pages = PAGES_PER_SCAN,
				  .inverted = PAGE_SHARED_ZEROS,
				  .required = PAGE_PRESENT | PAGE_SHARED_ZEROS,
				  .returned = PAGE_PRESENT };
	for (; scan.start < scan.end; scan.start = scan.walk_end) {
		int count = fd < 0 ? -1 : ioctl(fd, PAGE_SCAN, &scan);
		if (count < 0 || scan.walk_end <= scan.start)
			return false;
		FOR_EACH (region, regions, count)
			if (!add_run(residency,
				     (struct resident_run){ region->start, region->end,
							    region->end - region->start }))
				return false;
	}
	return residency->count;
}

// Some 25 lines for each mapping, which makes it several times slower than a scan.
static bool read_smaps(struct residency *residency, int directory)
{
	AUTO_CLOSE int fd = openat(directory, "smaps", O_RDONLY | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	if (!stream)
		return false;
	take_fd(&fd);
	AUTO_FREE char *line = NULL;
	bool whole = true;
	for (size_t size = 0; whole && getline(&line, &size, stream) > 0;) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16);
		if (*rest == '-')
			whole = add_run(residency, (struct resident_run){
							   start, strtoull(rest + 1, NULL, 16) });
		else if (residency->count &&
			 (has_prefix(line, "Rss:") || has_prefix(line, "Shared_Hugetlb:") ||
			  has_prefix(line, "Private_Hugetlb:")))
			residency->runs[residency->count - 1].resident +=
				strtoull(strchr(line, ':') + 1, NULL, 10) * 1024;
	}
	whole = whole && !ferror(stream);
	fclose(stream);
	return whole && residency->count;
}

bool residency_init(struct residency *residency, int directory, uint64_t high_address)
{
	*residency = (struct residency){ malloc(sizeof(struct maps_cursor)) };
	if (!residency->maps || !maps_cursor_init(residency->maps, directory))
		return false;
	if (scan_pages(residency, directory, end_of_mappings(residency->maps, high_address)))
		return true;
	free(residency->runs);
	*residency = (struct residency){ residency->maps };
	return read_smaps(residency, directory);
}

void residency_deinit(struct residency *residency)
{
	if (residency->maps)
		maps_cursor_deinit(residency->maps);
	free(residency->maps);
	free(residency->runs);
	*residency = (struct residency){ 0 };
}

// It takes the run's resident pages to be spread evenly.
static uint64_t share_below(const struct resident_run *run, uint64_t address)
{
	if (address <= run->start)
		return 0;
	if (address >= run->end)
		return run->resident;
	unsigned __int128 scaled = (unsigned __int128)run->resident * (address - run->start);
	return ALIGN_DOWN((uint64_t)(scaled / (run->end - run->start)), CPU_PAGE_SIZE);
}

static size_t first_run_ending_after(const struct residency *residency, uint64_t address)
{
	return ARRAY_COUNT_UP_TO(residency->runs, residency->count, end, address);
}

uint64_t residency_next(const struct residency *residency, uint64_t address)
{
	size_t index = first_run_ending_after(residency, address);
	return index < residency->count ? GREATER(address, residency->runs[index].start)
					: UINT64_MAX;
}

bool residency_may_hold(const struct residency *residency, uint64_t address)
{
	size_t index = first_run_ending_after(residency, address);
	return index < residency->count && residency->runs[index].start <= address &&
	       residency->runs[index].resident;
}

uint64_t residency_within(const struct residency *residency, uint64_t start, uint64_t end)
{
	size_t first = first_run_ending_after(residency, start);
	uint64_t sum = 0;
	for (size_t i = first; i < residency->count && residency->runs[i].start < end; i++)
		sum += share_below(&residency->runs[i], end) -
		       share_below(&residency->runs[i], start);
	return sum;
}
