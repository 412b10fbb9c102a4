// The macros that every part uses.
#include "proto/macros.h"
#include "tests/unit/unit.h"

// A wait's time that was read twice could be 1 ms and then -1, which poll() takes for no limit.
static void a_bound_holds_for_a_value_that_changes(void **state)
{
	int left_ms = 1;
	assert_int_equal(GREATER(left_ms--, 0), 1);
	assert_int_equal(LESSER(5, left_ms++), 0);
	assert_int_equal(left_ms, 1);
}

static void operands_are_compared_in_their_common_type(void **state)
{
	assert_int_equal(GREATER(1, LESSER(INT64_MAX, 1LL << 40)), 1LL << 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bound_holds_for_a_value_that_changes),
		cmocka_unit_test(operands_are_compared_in_their_common_type),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
