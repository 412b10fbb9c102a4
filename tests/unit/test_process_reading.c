// The quick ways to a process's memory and mappings, held against the plain ones, on ourselves.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libattach/process/maps.h"
#include "libattach/process/read_ahead.h"
#include "tests/unit/unit.h"

#define PAGES 100
#define HOLE 40

static int open_self(void **state)
{
	return latt_process_open(getpid(), (struct latt_process **)state) ? -1 : 0;
}

static int close_self(void **state)
{
	latt_process_close(*state);
	return 0;
}

struct pass {
	struct latt_process *process;
	unsigned char *pages;
	size_t visits, early;
};

static void foresee(void *context, size_t index, struct span *ret)
{
	const struct pass *pass = context;
	uint64_t page = (uintptr_t)pass->pages + index * CPU_PAGE_SIZE;
	ret[0] = (struct span){ page, 1 + index * 30 };
	ret[1] = (struct span){ index % 2 ? page + 4000 : 0, 8 };
}

// It changes the page first, so the value shows whether it was read ahead.
static void visit(void *context, size_t index)
{
	struct pass *pass = context;
	const struct reader *reader = &pass->process->reader;
	unsigned char *page = pass->pages + index * CPU_PAGE_SIZE, byte;
	assert_int_equal(index, pass->visits++);
	if (index == HOLE) {
		assert_false(READ_VALUE(reader, (uintptr_t)page, &byte));
		return;
	}
	memset(page, (int)(PAGES + index), CPU_PAGE_SIZE);
	assert_true(READ_VALUE(reader, (uintptr_t)page + index * 30, &byte));
	assert_int_equal(byte % PAGES, index);
	pass->early += byte < PAGES;
	assert_true(READ_VALUE(reader, (uintptr_t)page + 4007, &byte));
	assert_int_equal(byte % PAGES, index);
	assert_true(READ_VALUE(reader, (uintptr_t)page + 4008, &byte));
	assert_int_equal(byte, PAGES + index);
}

static void reading_ahead_gives_each_item_its_own_bytes_around_a_hole(void **state)
{
	struct pass pass = { *state, mmap(NULL, PAGES * CPU_PAGE_SIZE, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
	for (size_t i = 0; i < PAGES; i++)
		memset(pass.pages + i * CPU_PAGE_SIZE, (int)i, CPU_PAGE_SIZE);
	mprotect(pass.pages + HOLE * CPU_PAGE_SIZE, CPU_PAGE_SIZE, PROT_NONE);
	read_ahead_each(pass.process, (struct read_ahead_plan){ PAGES, foresee, visit, &pass });
	assert_int_equal(pass.visits, PAGES);
	assert_in_range(pass.early, PAGES / 2, PAGES - 2);
	munmap(pass.pages, PAGES * CPU_PAGE_SIZE);
}

// Only those of files are compared, since our own allocations move the others.
static void assert_cursor_agrees(struct latt_process *process)
{
	struct maps *maps = maps_read(process->live_directory);
	struct maps_cursor cursor;
	assert_true(maps_cursor_init(&cursor, process->live_directory));
	struct mapping found;
	size_t compared = 0;
	FOR_EACH (mapping, maps->mappings, maps->count) {
		if (!mapping->inode)
			continue;
		assert_true(maps_cursor_seek(&cursor, mapping->end - 1, &found));
		assert_int_equal(found.start, mapping->start);
		assert_int_equal(found.offset, mapping->offset);
		assert_string_equal(found.name, mapping->name);
		compared++;
	}
	assert_true(compared);
	assert_true(maps_cursor_seek(&cursor, 0, &found));
	assert_int_equal(found.start, maps->mappings->start);
	assert_false(maps_cursor_seek(&cursor, INT64_MAX, &found));
	assert_false(cursor.failed);
	maps_cursor_deinit(&cursor);
	maps_destroy(maps);
}

static void a_cursor_finds_what_the_whole_list_has(void **state)
{
	assert_cursor_agrees(*state);
}

// NOLINTNEXTLINE(misc-no-recursion): it stops at a depth of 20.
static void *map_file_below(int parent, int depth)
{
	char name[NAME_MAX] = "";
	memset(name, 'x', sizeof(name) - 1);
	if (depth)
		assert_int_equal(mkdirat(parent, name, 0700), 0);
	int fd = openat(parent, name, depth ? O_CLOEXEC : O_CREAT | O_CLOEXEC, 0600);
	void *mapped = depth ? map_file_below(fd, depth - 1)
			     : mmap(NULL, CPU_PAGE_SIZE, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	unlinkat(parent, name, depth ? AT_REMOVEDIR : 0);
	return mapped;
}

static void a_cursor_gets_a_name_that_is_too_long_to_ask_for(void **state)
{
	char path[] = "/tmp/lateattach-test-XXXXXX";
	int directory = open(mkdtemp(path), O_CLOEXEC);
	void *mapped = map_file_below(directory, 20);
	close(directory);
	rmdir(path);
	assert_ptr_not_equal(mapped, MAP_FAILED);
	assert_cursor_agrees(*state);
	munmap(mapped, CPU_PAGE_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reading_ahead_gives_each_item_its_own_bytes_around_a_hole),
		cmocka_unit_test(a_cursor_finds_what_the_whole_list_has),
		cmocka_unit_test(a_cursor_gets_a_name_that_is_too_long_to_ask_for),
	};
	return cmocka_run_group_tests(tests, open_self, close_self);
}
