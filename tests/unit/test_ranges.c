// Sets of numbers, against the bits of a word.
#include "libattach/base/scope.h"
#include "proto/ranges.h"
#include "tests/unit/unit.h"

static void assert_text(struct ranges *set, const char *expected)
{
	AUTO_FREE char *text = ranges_text(set);
	assert_string_equal(text, expected);
}

static void text_is_made_canonical(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "7", "7" },
		{ "9-15,7,0-5", "0-5,7,9-15" },
		{ "3,2,1,1,4-4", "1-4" },
		{ "2147483647,0-2147483646", "0-2147483647" },
	};
	FOR_EACH (each, cases, ARRAY_SIZE(cases)) {
		AUTO_RANGES struct ranges set = { 0 };
		assert_true(ranges_parse(&set, (*each)[0]));
		assert_text(&set, (*each)[1]);
	}
}

static void bad_text_is_refused(void **state)
{
	static const char *const cases[] = {
		",",   "1,",	",1",  "-1",	     "1-",
		"3-2", "1-2-3", "1 2", "2147483648", "99999999999999999999"
	};
	FOR_EACH (text, cases, ARRAY_SIZE(cases)) {
		AUTO_RANGES struct ranges set = { 0 };
		assert_false(ranges_parse(&set, *text));
	}
}

static uint64_t fill(struct ranges *set, uint64_t *seed)
{
	uint64_t bits = 0;
	for (uint64_t count = next_random(seed) % 24; count--;) {
		uint32_t first = next_random(seed) % 60, last = first + next_random(seed) % 4;
		ranges_add(set, first, last);
		bits |= (2ULL << last) - (1ULL << first);
	}
	return bits;
}

static void assert_holds(struct ranges *set, uint64_t bits)
{
	assert_int_equal(ranges_size(set), __builtin_popcountll(bits));
	assert_int_equal(set->count, __builtin_popcountll(bits & ~(bits << 1)));
	for (int number = 0; number < 64; number++)
		assert_int_equal(ranges_contain(set, number), bits >> number & 1);
}

static void operations_agree_with_bits(void **state)
{
	uint64_t seed = 1;
	for (int round = 0; round < 2000; round++) {
		AUTO_RANGES struct ranges a = { 0 }, b = { 0 };
		uint64_t left = fill(&a, &seed), right = fill(&b, &seed);
		AUTO_RANGES struct ranges common = ranges_common(&a, &b);
		AUTO_RANGES struct ranges without = ranges_without(&a, &b);
		assert_holds(&common, left & right);
		assert_holds(&without, left & ~right);
		ranges_add_all(&a, &b);
		assert_holds(&a, left | right);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_made_canonical),
		cmocka_unit_test(bad_text_is_refused),
		cmocka_unit_test(operations_agree_with_bits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
