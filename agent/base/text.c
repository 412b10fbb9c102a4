#include "agent/base/text.h"

#include <string.h>

#include "proto/macros.h"

void text_append(char *text, size_t size, const char *more)
{
	size_t length = strlen(text), added = LESSER(strlen(more), size - length - 1);
	memcpy(text + length, more, added);
	text[length + added] = '\0';
}

char *text_put_hex(char text[HEX_TEXT_SIZE], uint64_t value)
{
	*text++ = '0';
	*text++ = 'x';
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*text++ = "0123456789abcdef"[value >> shift & 15];
	*text = '\0';
	return text;
}
