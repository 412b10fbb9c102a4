#include "agent/unwind/cursor.h"

#include "agent/base/readable.h"

static bool may_read(struct table_memory *memory, uint64_t address)
{
	uint64_t page = ALIGN_DOWN(address, CPU_PAGE_SIZE);
	if (memory->failed || address < memory->start || address >= memory->end)
		return false;
	if (page == memory->good_pages[0] || page == memory->good_pages[1])
		return true;
	if (!page_is_readable(page))
		return false;
	memory->good_pages[1] = memory->good_pages[0];
	memory->good_pages[0] = page;
	return true;
}

static uint64_t next_byte(struct cursor *cursor)
{
	if (cursor->at < cursor->end && may_read(cursor->memory, cursor->at))
		return *(const uint8_t *)cursor->at++;
	cursor->memory->failed = true;
	return 0;
}

uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value |= next_byte(cursor) << (8 * i);
	return value;
}

static int64_t extend_sign(uint64_t value, size_t bits)
{
	size_t rest = bits && bits < 64 ? 64 - bits : 0;
	return (int64_t)(value << rest) >> rest;
}

int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return extend_sign(cursor_unsigned(cursor, size), 8 * size);
}

static uint64_t read_leb(struct cursor *cursor, size_t *bits_ret)
{
	uint64_t value = 0, byte = 0x80;
	for (*bits_ret = 0; byte & 0x80 && *bits_ret < 64; *bits_ret += 7) {
		byte = next_byte(cursor);
		value |= (byte & 0x7f) << *bits_ret;
	}
	return value;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
	size_t bits;
	return read_leb(cursor, &bits);
}

int64_t cursor_sleb(struct cursor *cursor)
{
	size_t bits;
	uint64_t value = read_leb(cursor, &bits);
	return extend_sign(value, bits);
}

uint64_t cursor_pointer(struct cursor *cursor, unsigned encoding)
{
	unsigned format = encoding & POINTER_FORMAT, from = encoding & ~POINTER_FORMAT;
	uint64_t base = from == POINTER_FROM_HERE ? cursor->at : 0;
	cursor->memory->failed |= from && from != POINTER_FROM_HERE;
	switch (format) {
	case POINTER_WORD:
		return base + cursor_unsigned(cursor, sizeof(void *));
	case POINTER_ULEB:
		return base + cursor_uleb(cursor);
	case POINTER_SLEB:
		return base + (uint64_t)cursor_sleb(cursor);
	case POINTER_U16 ... POINTER_U64:
		return base + cursor_unsigned(cursor, (size_t)2 << (format - POINTER_U16));
	case POINTER_S16 ... POINTER_S64:
		return base + (uint64_t)cursor_signed(cursor, (size_t)2 << (format - POINTER_S16));
	default:
		cursor->memory->failed = true;
		return 0;
	}
}

struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	if (cursor->at > cursor->end || size > cursor->end - cursor->at) {
		cursor->memory->failed = true;
		size = 0;
	}
	cursor->at += size;
	return (struct cursor){ cursor->memory, cursor->at - size, cursor->at };
}
