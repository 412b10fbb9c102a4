// For options that are lists. Commas part the options themselves, so a list has plus signs.
#pragma once

#include <stdbool.h>
#include <string.h>

#define WORDS_SIZE 512

static inline int word_length(const char *word)
{
	return (int)strcspn(word, "+");
}

// NULL after the last.
static inline const char *word_after(const char *word)
{
	word += word_length(word);
	return *word ? word + 1 : NULL;
}

// Whether the list has the word that `wanted` begins with.
static inline bool words_have(const char *list, const char *wanted)
{
	int length = word_length(wanted);
	for (const char *word = list; word; word = word_after(word))
		if (word_length(word) == length && strncmp(word, wanted, length) == 0)
			return true;
	return false;
}

// The first word of the list that `known` lacks, or NULL.
static inline const char *words_find_unknown(const char *list, const char *known)
{
	while (list && words_have(known, list))
		list = word_after(list);
	return list;
}

// Unless it is there already, or does not fit. printf() would bring 128 kB of libc into a process.
static inline void words_add(char list[WORDS_SIZE], const char *word)
{
	size_t used = strlen(list), size = strlen(word) + 1;
	if (words_have(list, word) || used + 1 + size > WORDS_SIZE)
		return;
	if (used)
		list[used++] = '+';
	memcpy(list + used, word, size);
}
