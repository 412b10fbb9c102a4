// Reading the numbers of DWARF from tables in our own memory, which may say anything.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One library's addresses. Nothing outside them is read.
struct table_memory {
	uint64_t start, end;
	uint64_t good_pages[2]; // The last that were found readable.
	bool failed;		// Once it is set, every read gives 0.
};

struct cursor {
	struct table_memory *memory;
	uint64_t at, end;
};

// How a pointer is stored: one of the first group, plus one of the second.
enum {
	POINTER_WORD = 0x00,
	POINTER_ULEB = 0x01,
	POINTER_U16 = 0x02,
	POINTER_U32 = 0x03,
	POINTER_U64 = 0x04,
	POINTER_SLEB = 0x09,
	POINTER_S16 = 0x0a,
	POINTER_S32 = 0x0b,
	POINTER_S64 = 0x0c,
	POINTER_FORMAT = 0x0f,

	POINTER_FROM_HERE = 0x10,
	POINTER_FROM_HEADER = 0x30,
};

static inline bool cursor_has_more(const struct cursor *cursor)
{
	return cursor->at < cursor->end && !cursor->memory->failed;
}

uint64_t cursor_unsigned(struct cursor *cursor, size_t size);
int64_t cursor_signed(struct cursor *cursor, size_t size);
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
uint64_t cursor_pointer(struct cursor *cursor, unsigned encoding);
// The next `size` bytes, which `cursor` passes over.
struct cursor cursor_take(struct cursor *cursor, uint64_t size);
