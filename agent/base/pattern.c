#include "agent/base/pattern.h"

#include <string.h>

#include "proto/macros.h"
#include "proto/strings.h"

#define SIEVE_BYTES 3 // With fewer, one C++ function would pass every other.

const char pattern_any_version[] = "";

// The first of `stop`, a comma, or the end.
static const char *find(const char *at, char stop)
{
	while (*at && *at != ',' && *at != stop)
		at++;
	return at;
}

static const char *next_word(const char *word)
{
	const char *end = find(word, ',');
	return *end ? end + 1 : NULL;
}

#define FOR_EACH_WORD(word, pattern) \
	for (const char *(word) = (pattern); (word); (word) = next_word(word))

// Only the last star is ever tried again, so the time is at most the product of the lengths.
static enum pattern_match match(const char *at, const char *end, const char *text)
{
	enum pattern_match result = PATTERN_NAMES;
	const char *after_star = NULL, *star_text = NULL;
	while (*text || at < end) {
		if (at < end && *at == '*') {
			result = PATTERN_COVERS;
			after_star = ++at;
			star_text = text;
		} else if (at < end && *text && (*at == '?' || *at == *text)) {
			result = *at++ == '?' ? PATTERN_COVERS : result;
			text++;
		} else if (after_star && *star_text) {
			at = after_star;
			text = ++star_text;
		} else {
			return PATTERN_MISSES;
		}
	}
	return result;
}

enum pattern_match pattern_match_symbol(const char *pattern, const char *name, const char *version)
{
	enum pattern_match best = PATTERN_MISSES;
	FOR_EACH_WORD (word, pattern) {
		const char *end = find(word, '@');
		enum pattern_match result = match(word, end, name);
		if (result > best && (*end != '@' || version == pattern_any_version ||
				      (version && match(end + 1, find(end, ','), version))))
			best = result;
	}
	return best;
}

const char *pattern_take_word(const char *pattern, char *buffer, size_t size)
{
	size_t length = LESSER((size_t)(find(pattern, ',') - pattern), size - 1);
	memcpy(buffer, pattern, length);
	buffer[length] = '\0';
	return next_word(pattern);
}

bool pattern_match_library(const char *pattern, const char *path)
{
	FOR_EACH_WORD (word, pattern)
		if (path && match(word, find(word, ','),
				  *find(word, '/') == '/' ? path : path_base_name(path)))
			return true;
	return !pattern;
}

bool pattern_is_valid(const char *pattern)
{
	FOR_EACH_WORD (word, pattern)
		if (find(word, '@') == word)
			return false;
	return true;
}

static unsigned int sieve_step(unsigned int bit, char byte)
{
	return (bit * 67 + (unsigned char)byte) % 2048;
}

void pattern_sieve_add(struct pattern_sieve *sieve, const char *pattern)
{
	FOR_EACH_WORD (word, pattern) {
		const char *at = word, *end = LESSER(find(word, '@'), word + SIEVE_BYTES);
		unsigned int bit = 0;
		for (; at < end && *at != '*' && *at != '?'; at++)
			bit = sieve_step(bit, *at);
		sieve->passes_all |= at == word;
		sieve->bits[bit / 8] |= 1U << bit % 8;
	}
}

bool pattern_sieve_passes(const struct pattern_sieve *sieve, const char *name)
{
	unsigned int bit = 0;
	for (size_t i = 0; i < SIEVE_BYTES && name[i]; i++) {
		bit = sieve_step(bit, name[i]);
		if (sieve->passes_all || sieve->bits[bit / 8] >> bit % 8 & 1)
			return true;
	}
	return false;
}
