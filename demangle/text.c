#include "demangle/text.h"

bool cursor_take_text(struct cursor *cursor, const char *text)
{
	size_t length = 0;
	for (; text[length]; length++)
		if (cursor_peek(cursor, length) != text[length])
			return false;
	cursor->at += length;
	return true;
}

bool cursor_take_decimal(struct cursor *cursor, uint32_t *ret)
{
	if (!is_digit(cursor_peek(cursor, 0)))
		return false;
	uint64_t number = 0;
	while (is_digit(cursor_peek(cursor, 0))) {
		number = number * 10 + (uint64_t)(cursor_next(cursor) - '0');
		if (number > INT32_MAX)
			return false;
	}
	*ret = (uint32_t)number;
	return true;
}

bool cursor_take_bytes(struct cursor *cursor, size_t count, struct cursor *ret)
{
	if (count > cursor_left(cursor))
		return false;
	*ret = (struct cursor){ cursor->at, cursor->at + count };
	cursor->at += count;
	return true;
}

void name_put_char(struct name_text *name, char c)
{
	if (name->length < name->capacity)
		name->start[name->length++] = c;
	else
		name->cut = true;
}

void name_put(struct name_text *name, const char *text)
{
	while (*text)
		name_put_char(name, *text++);
}

void name_put_span(struct name_text *name, struct cursor span)
{
	while (span.at < span.end && !name->cut)
		name_put_char(name, *span.at++);
}

void name_put_number(struct name_text *name, uint64_t number, unsigned base)
{
	uint64_t place = 1;
	while (number / place >= base)
		place *= base;
	for (; place; place /= base)
		name_put_char(name, "0123456789abcdef"[number / place % base]);
}

bool name_put_unicode(struct name_text *name, uint32_t code)
{
	if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return false;
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	static const unsigned char lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	name_put_char(name, (char)(lead[more] | code >> 6 * more));
	while (more--)
		name_put_char(name, (char)(0x80 | (code >> 6 * more & 0x3f)));
	return true;
}

void name_finish(struct name_text *name)
{
	if (name->cut) {
		name->length = name->capacity - 3;
		while (name->length && (name->start[name->length] & 0xc0) == 0x80)
			name->length--; // Not in the middle of a character.
		name_put(name, "...");
	}
	name->start[name->length] = '\0';
}
