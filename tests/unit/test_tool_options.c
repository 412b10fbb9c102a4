// A tool's options.
#include "agent/tools/options.h"
#include "tests/unit/unit.h"

static struct options options;

static void values_are_found_by_their_whole_key(void **state)
{
	assert_true(options_parse(&options, ",rate=1,,bare,sum=a=b,empty=,rate=2,"));
	assert_string_equal(options_get(&options, "rate"), "2");
	assert_string_equal(options_get(&options, "bare"), "");
	assert_string_equal(options_get(&options, "empty"), "");
	assert_null(options_get(&options, "su"));
	assert_string_equal(options_first_unasked(&options), "sum");
	assert_string_equal(options_get(&options, "sum"), "a=b");
	assert_null(options_first_unasked(&options));

	assert_true(options_parse(&options, ""));
	assert_null(options_get(&options, "rate"));
}

static void the_limits_are_exact(void **state)
{
	char text[TOOL_OPTIONS_SIZE + 1] = { 0 };
	for (size_t count = 1; count <= MAX_OPTIONS + 1; count++) {
		memcpy(text + 2 * (count - 1), "k,", 3);
		assert_int_equal(options_parse(&options, text), count <= MAX_OPTIONS);
	}
	memset(text, 'k', TOOL_OPTIONS_SIZE);
	assert_false(options_parse(&options, text));
	assert_true(options_parse(&options, text + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_found_by_their_whole_key),
		cmocka_unit_test(the_limits_are_exact),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
