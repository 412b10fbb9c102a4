#include "libattach/tally/chosen.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define MAX_WORD_SIZE 1024

bool chosen_matches(const char *pattern, const char *function)
{
	char word[MAX_WORD_SIZE];
	for (const char *rest = pattern; rest;) {
		size_t length = strcspn(rest, ",");
		snprintf(word, sizeof(word), "%.*s", (int)length, rest);
		if (fnmatch(word, function, FNM_NOESCAPE) == 0)
			return true;
		rest = rest[length] ? rest + length + 1 : NULL;
	}
	return false;
}
