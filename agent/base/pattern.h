// The patterns by which tools name functions and libraries. See <lateattach/tool_wrap.h>.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum pattern_match {
	PATTERN_MISSES,
	PATTERN_COVERS, // Through a wildcard.
	PATTERN_NAMES,
};

// `version` is the reference's, or NULL. pattern_any_version passes every word that has one.
enum pattern_match pattern_match_symbol(const char *pattern, const char *name, const char *version);
extern const char pattern_any_version[];

// Copies the first word, cut to fit. Returns the rest, or NULL after the last.
const char *pattern_take_word(const char *pattern, char *buffer, size_t size);

// A NULL pattern matches all.
bool pattern_match_library(const char *pattern, const char *path);

// No word is empty.
bool pattern_is_valid(const char *pattern);

// Rules out most names by their first few bytes, for less than a match costs. All zeros passes
// none.
struct pattern_sieve {
	bool passes_all;
	unsigned char bits[256];
};

void pattern_sieve_add(struct pattern_sieve *sieve, const char *pattern);
bool pattern_sieve_passes(const struct pattern_sieve *sieve, const char *name);
