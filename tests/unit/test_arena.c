// The agent's allocator.
#include "agent/base/arena.h"
#include "tests/unit/unit.h"

#define LARGEST_BLOCK ((size_t)4 << 20)

static void blocks_are_aligned_and_never_overlap(void **state)
{
	struct arena arena = { 0 };
	struct {
		unsigned char *memory;
		size_t size;
	} blocks[200] = { 0 };
	uint64_t random = 4;
	for (int round = 0; round < 20000; round++) {
		size_t i = next_random(&random) % ARRAY_SIZE(blocks);
		FOR_EACH (byte, blocks[i].memory, blocks[i].size)
			if (*byte != i)
				fail_msg("block %zu was overwritten", i);
		if (blocks[i].memory)
			arena_release(&arena, blocks[i].memory, blocks[i].size);
		blocks[i].size = next_random(&random) % (round % 100 ? 300 : 300000);
		blocks[i].memory = arena_allocate(&arena, blocks[i].size);
		assert_true(blocks[i].memory && (uintptr_t)blocks[i].memory % 16 == 0);
		memset(blocks[i].memory, (int)i, blocks[i].size);
	}
	arena_deinit(&arena);
}

static void a_full_arena_refuses_and_recovers(void **state)
{
	struct arena arena = { 0 };
	assert_null(arena_allocate(&arena, LARGEST_BLOCK + 1));
	assert_null(arena_allocate(&arena, SIZE_MAX));
	void *last = NULL;
	for (void *block; (block = arena_allocate(&arena, LARGEST_BLOCK)); last = block)
		assert_true(arena.mapped <= ARENA_LIMIT);
	assert_true(arena.mapped > ARENA_LIMIT / 2);
	arena_release(&arena, last, LARGEST_BLOCK);
	assert_ptr_equal(arena_allocate(&arena, LARGEST_BLOCK), last);

	arena_deinit(&arena);
	void *page = (void *)ALIGN_UP((uintptr_t)last, CPU_PAGE_SIZE);
	assert_int_equal(msync(page, CPU_PAGE_SIZE, MS_ASYNC), -1);
	assert_non_null(arena_allocate(&arena, 1));
	arena_deinit(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_are_aligned_and_never_overlap),
		cmocka_unit_test(a_full_arena_refuses_and_recovers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
