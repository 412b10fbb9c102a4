#include "cli/views/bytes.h"

#include <stdlib.h>
#include <string.h>

#define BYTES_IN_LINE 16

struct bytes bytes_of(struct json_object *reading)
{
	const char *address = json_member_text(reading, "address");
	const char *digits = json_member_text(reading, "bytes");
	return (struct bytes){ address ? strtoull(address, NULL, 16) : 0,
			       digits ? strlen(digits) / 2 : 0, digits };
}

uint64_t bytes_number(const struct bytes *bytes, size_t offset, size_t size)
{
	uint64_t number = 0;
	while (size--) {
		const char *pair = bytes->digits + (offset + size) * 2;
		number = number << 8 | strtoul((char[]){ pair[0], pair[1], '\0' }, NULL, 16);
	}
	return number;
}

void bytes_dump(FILE *stream, const struct bytes *bytes)
{
	for (size_t start = 0; start < bytes->count; start += BYTES_IN_LINE) {
		char text[BYTES_IN_LINE + 1] = { 0 };
		fprintf(stream, "0x%lx ", bytes->address + start);
		for (size_t i = 0; i < BYTES_IN_LINE; i++) {
			if (start + i >= bytes->count) {
				fputs("   ", stream);
				continue;
			}
			uint64_t byte = bytes_number(bytes, start + i, 1);
			text[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
			fprintf(stream, " %02lx", byte);
		}
		fprintf(stream, "  %s\n", text);
	}
}
