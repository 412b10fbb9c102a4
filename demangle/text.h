// What the schemes share: a cursor in the symbol, and the name that is being written.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DEMANGLE_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_lower(char c)
{
	return c >= 'a' && c <= 'z';
}

static inline bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

// The value of a lowercase hexadecimal digit, or -1.
static inline int hex_value(char c)
{
	return is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

struct cursor {
	const char *at, *end;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

// Past the end there are zeros.
static inline char cursor_peek(const struct cursor *cursor, size_t ahead)
{
	return ahead < cursor_left(cursor) ? cursor->at[ahead] : '\0';
}

static inline char cursor_next(struct cursor *cursor)
{
	return cursor->at < cursor->end ? *cursor->at++ : '\0';
}

static inline bool cursor_take(struct cursor *cursor, char c)
{
	if (cursor->at == cursor->end || *cursor->at != c)
		return false;
	cursor->at++;
	return true;
}

bool cursor_take_text(struct cursor *cursor, const char *text);
// False if there is no digit, or if the number is beyond any use.
bool cursor_take_decimal(struct cursor *cursor, uint32_t *ret);
bool cursor_take_bytes(struct cursor *cursor, size_t count, struct cursor *ret);

struct name_text {
	char *start;
	size_t length, capacity; // The capacity leaves room for a NUL.
	bool cut;		 // Something did not fit.
};

void name_put_char(struct name_text *name, char c);
void name_put(struct name_text *name, const char *text);
void name_put_span(struct name_text *name, struct cursor span);
void name_put_number(struct name_text *name, uint64_t number, unsigned base);
// As UTF-8. False if it is no character.
bool name_put_unicode(struct name_text *name, uint32_t code);
// Ends the text, with "..." if it was cut.
void name_finish(struct name_text *name);

static inline char name_last(const struct name_text *name)
{
	return name->length ? name->start[name->length - 1] : '\0';
}
