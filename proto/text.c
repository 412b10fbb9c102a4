#include "proto/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t text_decode(const char *text, uint32_t *code_point_ret)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	if (bytes[0] < 0x80) {
		*code_point_ret = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code_point = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code_point = code_point << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
	if (code_point < least[length] || code_point > 0x10ffff || surrogate)
		return 0;
	*code_point_ret = code_point;
	return length;
}

bool text_is_control(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

char *text_escape(const char *text, bool controls)
{
	char *copy = malloc(strlen(text) * strlen("\\xNN") + 1);
	if (!copy)
		return NULL;
	char *out = copy;
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);
		if (length && !(controls && text_is_control(code_point))) {
			out = mempcpy(out, text, length);
			text += length;
		} else {
			out += sprintf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
	*out = '\0';
	return copy;
}

const char *text_address(uint64_t value, char buffer[TEXT_ADDRESS_SIZE])
{
	char *at = buffer + TEXT_ADDRESS_SIZE;
	*--at = '\0';
	do
		*--at = "0123456789abcdef"[value & 0xf];
	while (value >>= 4);
	*--at = 'x';
	*--at = '0';
	return at;
}
