#include "demangle/itanium/printer.h"

static bool is_simple(struct term term)
{
	if (term.node->kind != NODE_PHRASE)
		return term.node->kind == NODE_TEXT || term.node->kind == NODE_NESTED;
	enum phrase_row row = term.node->detail;
	return row == PHRASE_FUNCTION_PARAMETER || row == PHRASE_THIS || row == PHRASE_BRACES ||
	       row == PHRASE_TYPED_BRACES || row == PHRASE_PARENTHESES;
}

void print_operand(struct printer *p, struct term term)
{
	bool simple = is_simple(term);
	put(p, simple ? "" : "(");
	print_term(p, term);
	put(p, simple ? "" : ")");
}

// The one-letter code of a builtin type, or 0.
static char builtin_code(struct term type)
{
	if (type.node->kind != NODE_PHRASE || type.node->detail < FIRST_BUILTIN ||
	    type.node->detail >= FIRST_TYPE)
		return 0;
	const char *code = itanium_phrases[type.node->detail].code;
	return code[1] ? 0 : code[0];
}

// NULL if the type has none, and so needs a cast.
static const char *integer_suffix(char code)
{
	static const struct {
		char code, suffix[4];
	} suffixes[] = {
		{ 'i', "" },   { 'j', "u" },  { 'l', "l" },
		{ 'm', "ul" }, { 'x', "ll" }, { 'y', "ull" },
	};
	for (size_t i = 0; i < DEMANGLE_COUNT(suffixes); i++)
		if (suffixes[i].code == code)
			return suffixes[i].suffix;
	return NULL;
}

void print_literal(struct printer *p, struct term term)
{
	struct term type = left_of(p, term), digits = right_of(p, term);
	if (!term.node->right) { // nullptr, a string or a closure: the type is all that we know.
		print_term(p, type);
		return;
	}
	char code = builtin_code(type), first = p->tree->symbol[digits.node->left];
	if (code == 'b' && digits.node->right == 1 && (first == '0' || first == '1')) {
		put(p, first == '1' ? "true" : "false");
		return;
	}
	const char *suffix = integer_suffix(code);
	if (!suffix) {
		put(p, "(");
		print_term(p, type);
		put(p, ")");
	}
	bool is_bits = code >= 'd' && code <= 'g'; // Of a floating-point number.
	put(p, term.node->detail ? "-" : "");
	put(p, is_bits ? "[" : "");
	print_term(p, digits);
	put(p, is_bits ? "]" : suffix ?: "");
}

void print_operation(struct printer *p, struct term term)
{
	const char *sign = itanium_operators[term.node->detail].sign;
	struct term first = left_of(p, term);
	if (term.node->kind == NODE_BINARY) {
		print_operand(p, first);
		put(p, sign);
		print_operand(p, right_of(p, term));
		return;
	}
	// &A::f needs no parameters.
	if (sign[0] == '&' && first.node->kind == NODE_ENCODING &&
	    left_of(p, first).node->kind == NODE_NESTED && !right_of(p, first).node->detail)
		first = left_of(p, first);
	put(p, sign);
	print_operand(p, first);
}

bool print_pack_size(struct printer *p, struct term term)
{
	struct term list = left_of(p, term);
	int size = is_phrase(term, PHRASE_PACK_SIZE) ? pack_length(p, list) : 0;
	for (; list.node->kind == NODE_LIST && size >= 0 && printer_step(p);
	     list = right_of(p, list)) {
		struct term item = left_of(p, list);
		int length =
			item.node->kind == NODE_EXPANSION ? pack_length(p, left_of(p, item)) : 1;
		size = length < 0 ? -1 : size + length;
	}
	if (size >= 0)
		name_put_number(p->out, size, 10);
	return size >= 0;
}
