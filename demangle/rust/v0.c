#include "demangle/rust/v0.h"

#include "demangle/rust/punycode.h"
#include "demangle/schemes.h"

void v0_fail(struct v0 *v)
{
	v->failed = true;
	v->in.at = v->in.end;
}

void v0_put(struct v0 *v, const char *text)
{
	if (!v->silent)
		name_put(v->out, text);
}

void v0_put_number(struct v0 *v, uint64_t number, unsigned base)
{
	if (!v->silent)
		name_put_number(v->out, number, base);
}

uint64_t v0_base62(struct v0 *v)
{
	if (v0_take(v, '_'))
		return 0;
	uint64_t number = 0;
	do {
		char c = cursor_next(&v->in);
		int digit = is_digit(c) ? c - '0' : is_lower(c) ? c - 'a' + 10 : c - 'A' + 36;
		if (!(is_digit(c) || is_lower(c) || is_upper(c)) ||
		    __builtin_mul_overflow(number, 62, &number) ||
		    __builtin_add_overflow(number, digit, &number)) {
			v0_fail(v);
			return 0;
		}
	} while (!v0_take(v, '_'));
	return number + 1;
}

uint64_t v0_tagged_number(struct v0 *v, char tag)
{
	return v0_take(v, tag) ? v0_base62(v) + 1 : 0;
}

static void follow_back_reference(struct v0 *v, v0_production *production)
{
	size_t here = v->in.at - 1 - v->start;
	uint64_t target = v0_base62(v);
	if (target >= here)
		v0_fail(v);
	if (v->failed || v->silent || v->out->cut)
		return;
	const char *resume = v->in.at;
	v->in.at = v->start + target;
	v0_descend(v, production);
	if (!v->failed)
		v->in.at = resume;
}

void v0_descend(struct v0 *v, v0_production *production)
{
	if (v->failed || stack_is_used_up(v->stack_limit) || !v->steps_left) {
		v0_fail(v);
		return;
	}
	const char *start = v->in.at;
	if (v0_take(v, 'B'))
		follow_back_reference(v, production);
	else
		production(v);
	size_t steps = 1 + (v->in.at - start) / 64; // Skipping text takes time too.
	v->steps_left -= steps < v->steps_left ? steps : v->steps_left;
}

size_t v0_list(struct v0 *v, v0_production *item, const char *separator)
{
	size_t count = 0;
	for (; !v->failed && !v0_take(v, 'E'); count++) {
		v0_put(v, count ? separator : "");
		item(v);
	}
	return count;
}

void v0_tuple(struct v0 *v, v0_production *item)
{
	v0_put(v, "(");
	v0_put(v, v0_list(v, item, ", ") == 1 ? ",)" : ")");
}

void v0_identifier(struct v0 *v)
{
	bool is_punycode = v0_take(v, 'u');
	uint32_t length = 0;
	struct cursor text;
	bool ok = v0_take(v, '0') || cursor_take_decimal(&v->in, &length);
	v0_take(v, '_');
	ok = ok && cursor_take_bytes(&v->in, length, &text);
	if (ok && !v->silent && is_punycode)
		ok = name_put_punycode(v->out, text);
	else if (ok && !v->silent)
		name_put_span(v->out, text);
	if (!ok)
		v0_fail(v);
}

static void crate_root(struct v0 *v)
{
	uint64_t hash = v0_tagged_number(v, 's');
	v0_identifier(v);
	if (v->with_hashes) {
		v0_put(v, "[");
		v0_put_number(v, hash, 16);
		v0_put(v, "]");
	}
}

static void nested_path(struct v0 *v, v0_production *parent)
{
	char space[2] = { cursor_next(&v->in) };
	parent(v);
	uint64_t number = v0_tagged_number(v, 's');
	bool is_named = cursor_peek(&v->in, 0) != '0';
	if (is_lower(space[0])) {
		v0_put(v, is_named ? "::" : "");
		v0_identifier(v);
	} else if (is_upper(space[0])) {
		v0_put(v, "::{");
		v0_put(v, space[0] == 'C' ? "closure" : space[0] == 'S' ? "shim" : space);
		v0_put(v, is_named ? ":" : "");
		v0_identifier(v);
		v0_put(v, "#");
		v0_put_number(v, number, 10);
		v0_put(v, "}");
	} else {
		v0_fail(v);
	}
}

static void skip_path(struct v0 *v)
{
	bool was_silent = v->silent;
	v->silent = true;
	v0_path(v);
	v->silent = was_silent;
}

static void impl_path(struct v0 *v, char tag)
{
	if (tag != 'Y') { // Where the impl stands is not shown.
		v0_tagged_number(v, 's');
		skip_path(v);
	}
	v0_put(v, "<");
	v0_type(v);
	if (tag != 'M') {
		v0_put(v, " as ");
		v0_path(v);
	}
	v0_put(v, ">");
}

void v0_argument(struct v0 *v)
{
	if (v0_take(v, 'L'))
		v0_lifetime(v, v0_base62(v));
	else if (v0_take(v, 'K'))
		v0_constant(v);
	else
		v0_type(v);
}

static void any_path(struct v0 *v, v0_production *parent, const char *opening)
{
	char tag = cursor_next(&v->in);
	if (tag == 'C') {
		crate_root(v);
	} else if (tag == 'N') {
		nested_path(v, parent);
	} else if (tag == 'M' || tag == 'X' || tag == 'Y') {
		impl_path(v, tag);
	} else if (tag == 'I') {
		parent(v);
		v0_put(v, opening);
		v0_list(v, v0_argument, ", ");
		v0_put(v, ">");
	} else {
		v0_fail(v);
	}
}

static void path(struct v0 *v)
{
	any_path(v, v0_path, "<");
}

void v0_path(struct v0 *v)
{
	v0_descend(v, path);
}

static void value_path(struct v0 *v)
{
	any_path(v, v0_value_path, "::<");
}

void v0_value_path(struct v0 *v)
{
	v0_descend(v, value_path);
}

bool demangle_rust_v0(struct cursor symbol, unsigned flags, struct name_text *name)
{
	struct v0 v = { symbol,
			symbol.at,
			name,
			MAX_STEPS,
			stack_limit_from_here(),
			.with_hashes = !(flags & LATT_DEMANGLE_NO_HASHES) };
	v0_value_path(&v);
	if (is_upper(cursor_peek(&v.in, 0)))
		skip_path(&v); // The crate that instantiated it.
	char suffix = cursor_peek(&v.in, 0);
	return !v.failed && (!suffix || suffix == '.' || suffix == '$');
}
