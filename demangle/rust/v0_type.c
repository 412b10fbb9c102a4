#include "demangle/rust/v0.h"

enum {
	MAX_BOUND_LIFETIMES = 64
};

const char *v0_basic_type(char letter)
{
	static const char names[26][6] = {
		['a' - 'a'] = "i8",   ['b' - 'a'] = "bool",  ['c' - 'a'] = "char",
		['d' - 'a'] = "f64",  ['e' - 'a'] = "str",   ['f' - 'a'] = "f32",
		['h' - 'a'] = "u8",   ['i' - 'a'] = "isize", ['j' - 'a'] = "usize",
		['l' - 'a'] = "i32",  ['m' - 'a'] = "u32",   ['n' - 'a'] = "i128",
		['o' - 'a'] = "u128", ['p' - 'a'] = "_",     ['s' - 'a'] = "i16",
		['t' - 'a'] = "u16",  ['u' - 'a'] = "()",    ['v' - 'a'] = "...",
		['x' - 'a'] = "i64",  ['y' - 'a'] = "u64",   ['z' - 'a'] = "!",
	};
	return is_lower(letter) && names[letter - 'a'][0] ? names[letter - 'a'] : NULL;
}

// Index 1 is the lifetime that was bound last. They are named in the order of binding.
void v0_lifetime(struct v0 *v, uint64_t index)
{
	uint64_t position = v->lifetime_count - index;
	if (index > v->lifetime_count) {
		v0_fail(v);
	} else if (index == 0) {
		v0_put(v, "'_");
	} else if (position < 26) {
		v0_put(v, (char[]){ '\'', (char)('a' + position), '\0' });
	} else {
		v0_put(v, "'_");
		v0_put_number(v, position, 10);
	}
}

static void binder(struct v0 *v)
{
	uint64_t count = v0_tagged_number(v, 'G');
	if (count > MAX_BOUND_LIFETIMES)
		v0_fail(v);
	for (uint64_t i = 0; i < count && !v->failed; i++) {
		v0_put(v, i ? ", " : "for<");
		v->lifetime_count++;
		v0_lifetime(v, 1);
	}
	v0_put(v, count ? "> " : "");
}

static void abi(struct v0 *v)
{
	v0_put(v, "extern \"");
	size_t start = v->out->length;
	if (v0_take(v, 'C'))
		v0_put(v, "C");
	else
		v0_identifier(v);
	for (size_t i = start; i < v->out->length; i++)
		if (v->out->start[i] == '_')
			v->out->start[i] = '-';
	v0_put(v, "\" ");
}

static void function_type(struct v0 *v)
{
	uint64_t outer_count = v->lifetime_count;
	binder(v);
	v0_put(v, v0_take(v, 'U') ? "unsafe " : "");
	if (v0_take(v, 'K'))
		abi(v);
	v0_put(v, "fn(");
	v0_list(v, v0_type, ", ");
	v0_put(v, ")");
	if (!v0_take(v, 'u')) {
		v0_put(v, " -> ");
		v0_type(v);
	}
	v->lifetime_count = outer_count;
}

// Associated types go inside the trait's own angle brackets: Fn<(u8,), Output = u8>.
static void dyn_trait(struct v0 *v)
{
	v0_path(v);
	if (cursor_peek(&v->in, 0) != 'p')
		return;
	bool has_arguments = !v->silent && !v->out->cut && name_last(v->out) == '>';
	v->out->length -= has_arguments;
	for (bool open = has_arguments; v0_take(v, 'p'); open = true) {
		v0_put(v, open ? ", " : "<");
		v0_identifier(v);
		v0_put(v, " = ");
		v0_argument(v);
	}
	v0_put(v, ">");
}

static void dyn_type(struct v0 *v)
{
	uint64_t outer_count = v->lifetime_count;
	v0_put(v, "dyn ");
	binder(v);
	v0_list(v, dyn_trait, " + ");
	v->lifetime_count = outer_count;
	if (!v0_take(v, 'L'))
		v0_fail(v);
	uint64_t lifetime = v0_base62(v);
	if (lifetime) {
		v0_put(v, " + ");
		v0_lifetime(v, lifetime);
	}
}

static void reference(struct v0 *v, bool is_mutable)
{
	v0_put(v, "&");
	uint64_t lifetime = v0_take(v, 'L') ? v0_base62(v) : 0;
	if (lifetime) {
		v0_lifetime(v, lifetime);
		v0_put(v, " ");
	}
	v0_put(v, is_mutable ? "mut " : "");
	v0_type(v);
}

static void type(struct v0 *v)
{
	char tag = cursor_peek(&v->in, 0);
	if (v0_basic_type(tag)) {
		v0_put(v, v0_basic_type(cursor_next(&v->in)));
	} else if (v0_take(v, 'R') || v0_take(v, 'Q')) {
		reference(v, tag == 'Q');
	} else if (v0_take(v, 'P') || v0_take(v, 'O')) {
		v0_put(v, tag == 'P' ? "*const " : "*mut ");
		v0_type(v);
	} else if (v0_take(v, 'A') || v0_take(v, 'S')) {
		v0_put(v, "[");
		v0_type(v);
		if (tag == 'A') {
			v0_put(v, "; ");
			v0_constant(v);
		}
		v0_put(v, "]");
	} else if (v0_take(v, 'T')) {
		v0_tuple(v, v0_type);
	} else if (v0_take(v, 'F')) {
		function_type(v);
	} else if (v0_take(v, 'D')) {
		dyn_type(v);
	} else {
		v0_path(v);
	}
}

void v0_type(struct v0 *v)
{
	v0_descend(v, type);
}
