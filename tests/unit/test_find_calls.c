// Finding the calls of r_brk, where a wrong answer puts a trap in the middle of an instruction.
#include <string.h>

#include "arch/engine.h"
#include "tests/unit/unit.h"

#define TARGET 300
#define CAPACITY 3

static unsigned char code[1024];
static uint64_t found[CAPACITY];

static void put_near(size_t at, const char *opcode, size_t to)
{
	size_t end = at + strlen(opcode) + sizeof(int32_t);
	int32_t distance = (int32_t)to - (int32_t)end;
	for (; *opcode; opcode++)
		code[at++] = (unsigned char)*opcode;
	memcpy(code + at, &distance, sizeof(distance));
}

static size_t find(void)
{
	return arch_find_calls(code, sizeof(code), TARGET, found, CAPACITY);
}

static int fill_with_nops(void **state)
{
	memset(code, 0x90, sizeof(code));
	return 0;
}

static void calls_and_tail_calls_are_found_on_both_sides(void **state)
{
	put_near(10, "\xe8", TARGET);
	put_near(20, "\xe8", TARGET + 1);
	put_near(700, "\xe9", TARGET);
	assert_int_equal(find(), 2);
	assert_int_equal(found[0], 10);
	assert_int_equal(found[1], 700);
}

static void a_short_jump_spoils_the_answer(void **state)
{
	put_near(10, "\xe8", TARGET);
	code[TARGET - 12] = 0xeb;
	code[TARGET - 11] = 10;
	assert_int_equal(find(), 0);
}

static void a_conditional_jump_spoils_the_answer(void **state)
{
	put_near(10, "\xe8", TARGET);
	put_near(40, "\x0f\x84", TARGET);
	assert_int_equal(find(), 0);
}

static void some_of_too_many_are_no_answer(void **state)
{
	for (size_t i = 0; i < CAPACITY; i++)
		put_near(10 * i, "\xe8", TARGET);
	assert_int_equal(find(), CAPACITY);
	put_near(500, "\xe8", TARGET);
	assert_int_equal(find(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(calls_and_tail_calls_are_found_on_both_sides,
				       fill_with_nops),
		cmocka_unit_test_setup(a_short_jump_spoils_the_answer, fill_with_nops),
		cmocka_unit_test_setup(a_conditional_jump_spoils_the_answer, fill_with_nops),
		cmocka_unit_test_setup(some_of_too_many_are_no_answer, fill_with_nops),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
