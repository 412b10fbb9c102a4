// Any symbol, flags and buffer. The sanitizers watch the bounds, and libFuzzer the time.
#include <lateattach/demangle.h>

#include "tests/fuzz/fuzz.h"

enum {
	LARGE = 1 << 16
};

static void check(const char *symbol, unsigned flags, size_t size)
{
	static char large[LARGE];
	char *small = malloc(size);
	REQUIRE(small);
	const char *whole = latt_demangle(symbol, large, LARGE, flags);
	const char *part = latt_demangle(symbol, small, size, flags);
	REQUIRE(whole == symbol || (whole == large && strlen(whole) < LARGE));
	REQUIRE(part == symbol || (part == small && strlen(part) < size));

	// With less room it is the same name, or a start of it that says so.
	if (whole == large && part == small && strcmp(whole, part) != 0) {
		size_t kept = strlen(part) - strlen("...");
		REQUIRE(strcmp(part + kept, "...") == 0 && strncmp(whole, part, kept) == 0);
	}
	free(small);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *symbol = strndup((const char *)data, size);
	REQUIRE(symbol);
	symbol[strcspn(symbol, "\n")] = '\0';
	// The size chooses the rest, so that a seed is just a symbol.
	check(symbol, size % 4, size % 3 ? 4 + size * 7 % 97 : 4 + size * 61);
	free(symbol);
	return 0;
}
