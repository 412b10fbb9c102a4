#include "demangle/rust/v0.h"

static struct cursor take_hex_digits(struct v0 *v)
{
	struct cursor digits = { v->in.at };
	while (hex_value(cursor_peek(&v->in, 0)) >= 0)
		v->in.at++;
	digits.end = v->in.at;
	if (!v0_take(v, '_'))
		v0_fail(v);
	return digits;
}

// Of the last 16 digits, if there are more.
static uint64_t value_of(struct cursor digits)
{
	uint64_t value = 0;
	while (cursor_left(&digits))
		value = value << 4 | (uint64_t)hex_value(cursor_next(&digits));
	return value;
}

static void integer(struct v0 *v)
{
	v0_put(v, v0_take(v, 'n') ? "-" : "");
	struct cursor digits = take_hex_digits(v);
	if (cursor_left(&digits) <= 16) {
		v0_put_number(v, value_of(digits), 10);
	} else if (!v->silent) {
		name_put(v->out, "0x");
		name_put_span(v->out, digits);
	}
}

// `c` is a character, or a byte of a string's UTF-8.
static void put_quoted(struct v0 *v, uint64_t c, char quote)
{
	if (c == '\t' || c == '\n' || c == '\r') {
		v0_put(v, c == '\t' ? "\\t" : c == '\n' ? "\\n" : "\\r");
	} else if (c < ' ' || c == 0x7f || (c > 0x7f && quote == '\'')) {
		v0_put(v, "\\u{");
		v0_put_number(v, c, 16);
		v0_put(v, "}");
	} else {
		v0_put(v, c == '\\' || (char)c == quote ? "\\" : "");
		v0_put(v, (char[]){ (char)c, '\0' });
	}
}

static void string(struct v0 *v)
{
	struct cursor digits = take_hex_digits(v), byte;
	v0_put(v, "\"");
	while (cursor_take_bytes(&digits, 2, &byte))
		put_quoted(v, value_of(byte), '"');
	v0_put(v, "\"");
	if (cursor_left(&digits))
		v0_fail(v);
}

static void field(struct v0 *v)
{
	v0_tagged_number(v, 's');
	v0_identifier(v);
	v0_put(v, ": ");
	v0_constant(v);
}

// A value of a struct or an enum.
static void variant(struct v0 *v)
{
	v0_value_path(v);
	if (v0_take(v, 'T')) {
		v0_put(v, "(");
		v0_list(v, v0_constant, ", ");
		v0_put(v, ")");
	} else if (v0_take(v, 'S')) {
		v0_put(v, " { ");
		v0_list(v, field, ", ");
		v0_put(v, " }");
	} else if (!v0_take(v, 'U')) {
		v0_fail(v);
	}
}

static void scalar(struct v0 *v, char type)
{
	if (type == 'b') {
		uint64_t value = value_of(take_hex_digits(v));
		v0_put(v, value ? "true" : "false");
		if (value > 1)
			v0_fail(v);
	} else if (type == 'c') {
		v0_put(v, "'");
		put_quoted(v, value_of(take_hex_digits(v)), '\'');
		v0_put(v, "'");
	} else if (v0_basic_type(type) &&
		   (v0_basic_type(type)[0] == 'i' || v0_basic_type(type)[0] == 'u')) {
		integer(v);
	} else {
		v0_fail(v);
		return;
	}
	if (v->with_hashes) {
		v0_put(v, ": ");
		v0_put(v, v0_basic_type(type));
	}
}

static void constant(struct v0 *v)
{
	char tag = cursor_next(&v->in);
	if (tag == 'p') {
		v0_put(v, "_");
	} else if (tag == 'e' || (tag == 'R' && v0_take(v, 'e'))) {
		v0_put(v, tag == 'e' ? "*" : "");
		string(v);
	} else if (tag == 'R' || tag == 'Q') {
		v0_put(v, tag == 'R' ? "&" : "&mut ");
		v0_constant(v);
	} else if (tag == 'A') {
		v0_put(v, "[");
		v0_list(v, v0_constant, ", ");
		v0_put(v, "]");
	} else if (tag == 'T') {
		v0_tuple(v, v0_constant);
	} else if (tag == 'V') {
		variant(v);
	} else {
		scalar(v, tag);
	}
}

void v0_constant(struct v0 *v)
{
	v0_descend(v, constant);
}
