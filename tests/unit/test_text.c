// Showing bytes that the target chose.
#include <stdlib.h>

#include "proto/text.h"
#include "tests/unit/unit.h"

static void escaping_follows_the_table(void **state)
{
	static const struct {
		const char *bytes, *plain, *without_controls;
	} cases[] = {
		{ "", "", "" },
		{ "a/b c", "a/b c", "a/b c" },
		{ "\u00e9\u20ac\U0001f600", "\u00e9\u20ac\U0001f600", "\u00e9\u20ac\U0001f600" },
		{ "\x1b[2J\n\x7f", "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
		{ "\xc2\x9b", "\xc2\x9b", "\\xc2\\x9b" },	       // CSI
		{ "\xe2\x80\xa8", "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, // A line separator
		{ "\xff", "\\xff", "\\xff" },
		{ "\x80x", "\\x80x", "\\x80x" },
		{ "\xc0\xaf", "\\xc0\\xaf", "\\xc0\\xaf" },		  // Overlong
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\\xed\\xa0\\x80" }, // A surrogate
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\xf4\\x90\\x80\\x80" }, // Too high
		{ "\xf0\x9f", "\\xf0\\x9f", "\\xf0\\x9f" },				// Cut short
	};
	FOR_EACH (each, cases, ARRAY_SIZE(cases)) {
		const char *bytes = copy_to_edge(each->bytes, strlen(each->bytes) + 1);
		char *plain = text_escape(bytes, false), *safe = text_escape(bytes, true);
		assert_string_equal(plain, each->plain);
		assert_string_equal(safe, each->without_controls);
		free(plain);
		free(safe);
	}
}

static void any_bytes_become_harmless_utf8(void **state)
{
	uint64_t random = 3;
	for (int round = 0; round < 50000; round++) {
		char bytes[9] = { 0 };
		FOR_EACH (byte, bytes, sizeof(bytes) - 1)
			*byte = (char)next_random(&random);
		char *text = text_escape(copy_to_edge(bytes, strlen(bytes) + 1), true);
		for (const char *at = text; *at;) {
			uint32_t code_point = 0;
			size_t length = text_decode(at, &code_point);
			assert_true(length && !text_is_control(code_point));
			at += length;
		}
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escaping_follows_the_table),
		cmocka_unit_test(any_bytes_become_harmless_utf8),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
