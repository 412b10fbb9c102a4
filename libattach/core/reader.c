#include "libattach/core/reader.h"

#include <string.h>

#include "proto/macros.h"

// An aligned piece this small never crosses into a page that may be unmapped.
#define STRING_PIECE 128

long read_string(const struct reader *reader, uint64_t address, char *buffer, size_t size)
{
	size_t length = 0;
	while (length <= MAX_STRING_LENGTH) {
		char piece[STRING_PIECE];
		size_t piece_size = STRING_PIECE - (address + length) % STRING_PIECE;
		if (!read_bytes(reader, address + length, piece, piece_size))
			return -1;
		size_t used = 0;
		while (used < piece_size && piece[used])
			used++;
		if (length < size)
			memcpy(buffer + length, piece, LESSER(used, size - length));
		length += used;
		if (used < piece_size) {
			if (size)
				buffer[LESSER(length, size - 1)] = '\0';
			return (long)length;
		}
	}
	return -1;
}

bool read_string_equals(const struct reader *reader, uint64_t address, const char *expected)
{
	for (size_t left = strlen(expected) + 1; left;) {
		char piece[STRING_PIECE];
		size_t size = LESSER(left, STRING_PIECE - address % STRING_PIECE);
		if (!read_bytes(reader, address, piece, size) || memcmp(piece, expected, size) != 0)
			return false;
		address += size;
		expected += size;
		left -= size;
	}
	return true;
}
