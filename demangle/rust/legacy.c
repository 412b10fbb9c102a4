// Rust's older scheme: a C++ nested name whose last part is a hash, with punctuation spelled $LT$.
#include "demangle/schemes.h"

enum {
	HASH_DIGITS = 16
};

static bool take_part(struct cursor *symbol, struct cursor *ret)
{
	uint32_t length;
	return cursor_take_decimal(symbol, &length) && length &&
	       cursor_take_bytes(symbol, length, ret);
}

static bool is_hash(struct cursor part)
{
	if (!cursor_take(&part, 'h') || cursor_left(&part) != HASH_DIGITS)
		return false;
	while (hex_value(cursor_peek(&part, 0)) >= 0)
		part.at++;
	return !cursor_left(&part);
}

static bool put_escape(struct cursor *part, struct name_text *name)
{
	static const struct {
		char code[5], meaning;
	} escapes[] = {
		{ "$SP$", '@' }, { "$BP$", '*' }, { "$RF$", '&' }, { "$LT$", '<' },
		{ "$GT$", '>' }, { "$LP$", '(' }, { "$RP$", ')' }, { "$C$", ',' },
	};
	for (size_t i = 0; i < DEMANGLE_COUNT(escapes); i++)
		if (cursor_take_text(part, escapes[i].code)) {
			name_put_char(name, escapes[i].meaning);
			return true;
		}
	if (!cursor_take_text(part, "$u"))
		return false;
	uint32_t code = 0;
	for (int digits = 0; digits < 6 && hex_value(cursor_peek(part, 0)) >= 0; digits++)
		code = code * 16 + (uint32_t)hex_value(cursor_next(part));
	return cursor_take(part, '$') && code >= ' ' && name_put_unicode(name, code);
}

static bool put_part(struct cursor part, struct name_text *name)
{
	// An identifier cannot start with an escape, so the compiler puts an underscore first.
	if (cursor_peek(&part, 0) == '_' && cursor_peek(&part, 1) == '$')
		part.at++;
	while (cursor_left(&part)) {
		if (cursor_take_text(&part, ".."))
			name_put(name, "::");
		else if (*part.at != '$')
			name_put_char(name, *part.at++);
		else if (!put_escape(&part, name))
			return false;
	}
	return true;
}

bool demangle_rust_legacy(struct cursor symbol, unsigned flags, struct name_text *name)
{
	// Only the hash tells it from C++.
	struct cursor rest = symbol, hash = { 0 };
	size_t count = 0;
	for (; !cursor_take(&rest, 'E'); count++)
		if (!take_part(&rest, &hash))
			return false;
	if (count < 2 || !is_hash(hash) || (cursor_left(&rest) && *rest.at != '.'))
		return false;

	if (flags & LATT_DEMANGLE_NO_HASHES)
		count--;
	struct cursor part;
	for (size_t i = 0; i < count; i++) {
		name_put(name, i ? "::" : "");
		if (!take_part(&symbol, &part) || !put_part(part, name))
			return false;
	}
	return true;
}
