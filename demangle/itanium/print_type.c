#include "demangle/itanium/printer.h"

static bool is_reference(struct term type)
{
	return type.node->kind == NODE_LVALUE_REFERENCE || type.node->kind == NODE_RVALUE_REFERENCE;
}

// Whether it is written after the type that it applies to.
static bool is_modifier(struct term type)
{
	return type.node->kind >= NODE_QUALIFIED && type.node->kind <= NODE_SUFFIXED;
}

static struct term inner(struct printer *p, struct term type)
{
	return resolve(p, left_of(p, type));
}

// References to references collapse, and an rvalue reference is left only if all are such.
static struct term collapsed(struct printer *p, struct term type)
{
	while (type.node->kind == NODE_RVALUE_REFERENCE && is_reference(inner(p, type)) &&
	       printer_step(p))
		type = inner(p, type);
	return type;
}

// What a modifier applies to.
static struct term modified(struct printer *p, struct term modifier)
{
	struct term type = inner(p, modifier);
	while (is_reference(modifier) && is_reference(type) && printer_step(p))
		type = inner(p, type);
	return type;
}

// The qualifiers of an array are those of its elements.
static bool is_array(struct printer *p, struct term type)
{
	while (type.node->kind == NODE_QUALIFIED && printer_step(p))
		type = inner(p, type);
	return type.node->kind == NODE_ARRAY;
}

// The parenthesis that makes a modifier bind more tightly than [] or (), or NULL.
static const char *parenthesis(struct printer *p, struct term modifier, struct term type)
{
	if (type.node->kind != NODE_FUNCTION)
		return modifier.node->kind != NODE_QUALIFIED && is_array(p, type) ? " (" : NULL;
	char last = name_last(p->out);
	bool is_plain = modifier.node->kind == NODE_POINTER || is_reference(modifier);
	return last == ' ' || (is_plain && last == '*') ? "(" : " (";
}

static void print_qualifiers(struct printer *p, unsigned qualifiers)
{
	static const char words[][10] = { " const", " volatile", " restrict", " &", " &&" };
	for (size_t i = 0; i < DEMANGLE_COUNT(words); i++)
		if (qualifiers & 1 << i)
			put(p, words[i]);
}

static void print_modifier_before(struct printer *p, struct term modifier)
{
	struct term type = modified(p, modifier);
	print_before(p, type);
	const char *opening = parenthesis(p, modifier, type);
	put(p, opening ?: "");
	enum node_kind kind = modifier.node->kind;
	if (kind == NODE_MEMBER_POINTER || kind == NODE_SUFFIXED) {
		put(p, opening && kind == NODE_MEMBER_POINTER ? "" : " ");
		print_term(p, right_of(p, modifier));
		put(p, kind == NODE_MEMBER_POINTER ? "::*" : "");
	} else {
		put(p, kind == NODE_POINTER ? "*" : kind == NODE_LVALUE_REFERENCE ? "&" : "&&");
	}
}

void print_result(struct printer *p, struct term result)
{
	print_before(p, result);
	struct term core = resolve(p, result);
	while (is_modifier(core) && printer_step(p))
		core = inner(p, core);
	if (core.node->kind != NODE_FUNCTION && core.node->kind != NODE_ARRAY)
		put(p, " ");
}

// `const T` where T is `const int` has one const. `outer` are those that will be written later.
static void print_qualified_before(struct printer *p, struct term type, unsigned outer)
{
	type = collapsed(p, resolve(p, type));
	const struct node *node = type.node;
	if (node->kind < NODE_QUALIFIED || node->kind > NODE_FUNCTION) {
		print_term(p, type);
		return;
	}
	if (!printer_step(p))
		return;
	if (node->kind == NODE_FUNCTION) {
		print_result(p, left_of(p, type));
	} else if (node->kind == NODE_ARRAY) {
		print_qualified_before(p, left_of(p, type), outer);
	} else if (node->kind == NODE_QUALIFIED) {
		print_qualified_before(p, left_of(p, type), outer | node->detail);
		put(p, parenthesis(p, type, inner(p, type)) ?: "");
		print_qualifiers(p, node->detail & ~outer);
	} else {
		print_modifier_before(p, type);
	}
}

void print_before(struct printer *p, struct term type)
{
	print_qualified_before(p, type, 0);
}

void print_parameters(struct printer *p, struct term function)
{
	unsigned qualifiers = function.node->detail;
	struct term list = right_of(p, function);
	put(p, qualifiers & HAS_EXPLICIT_THIS ? "(this " : "(");
	print_list(p, qualifiers & HAS_EXCEPTIONS ? right_of(p, list) : list);
	put(p, qualifiers & IS_TRANSACTION_SAFE ? ") transaction_safe" : ")");
	if (qualifiers & HAS_EXCEPTIONS) {
		put(p, " ");
		print_term(p, left_of(p, list));
	}
	print_qualifiers(p, qualifiers);
}

void print_after(struct printer *p, struct term type)
{
	bool follows_array = false;
	for (type = resolve(p, type); printer_step(p);) {
		enum node_kind kind = type.node->kind;
		struct term next;
		if (kind == NODE_FUNCTION) {
			print_parameters(p, type);
			next = inner(p, type);
		} else if (kind == NODE_ARRAY) {
			put(p, follows_array ? "[" : " [");
			print_term(p, right_of(p, type));
			put(p, "]");
			next = inner(p, type);
		} else if (is_modifier(type)) {
			next = modified(p, type);
			put(p, parenthesis(p, type, next) ? ")" : "");
		} else {
			return;
		}
		follows_array = kind == NODE_ARRAY || (follows_array && kind == NODE_QUALIFIED);
		type = next;
	}
}
