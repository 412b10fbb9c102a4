#include "demangle/itanium/parser.h"

unsigned parse_qualifiers(struct parser *p)
{
	unsigned qualifiers = take(p, 'r') ? IS_RESTRICT : 0;
	qualifiers |= take(p, 'V') ? IS_VOLATILE : 0;
	return qualifiers | (take(p, 'K') ? IS_CONST : 0);
}

ref parse_template_parameter(struct parser *p)
{
	uint32_t level = 0;
	parser_expect(p, 'T');
	if (take(p, 'L'))
		level = parse_index(p, 10);
	uint32_t index = parse_index(p, 10);
	return index > UINT16_MAX || level > UINT8_MAX
		       ? parser_fail(p)
		       : make_node(p, NODE_PARAMETER, level, index, 0);
}

bool is_at_declaration(const struct parser *p)
{
	char c = peek(p, 1);
	return peek(p, 0) == 'T' && (c == 'y' || c == 'k' || c == 'n' || c == 't' || c == 'p');
}

// A requires-clause only tells overloads apart, and is not shown.
void skip_constraint(struct parser *p)
{
	if (take(p, 'Q'))
		parse_expression(p);
}

ref parse_declaration(struct parser *p)
{
	if (!parser_may_descend(p))
		return 0;
	return try_phrase(p, FIRST_DECLARATION, FIRST_SPECIAL_NAME) ?: parser_fail(p);
}

ref parse_template_argument(struct parser *p)
{
	if (!parser_may_descend(p))
		return 0;
	// The parameter's declaration only tells overloads apart.
	if (is_at_declaration(p))
		parse_declaration(p);
	if (take(p, 'J') || take(p, 'I')) // The second is from before GCC 4.7.
		return make_node(p, NODE_PACK, 0, parse_list(p, parse_template_argument, 'E'), 0);
	if (peek(p, 0) == 'L')
		return parse_expression(p);
	if (!take(p, 'X'))
		return parse_type(p);
	ref expression = parse_expression(p);
	parser_expect(p, 'E');
	return expression;
}

ref with_template_arguments(struct parser *p, ref name)
{
	if (!take(p, 'I'))
		return name;
	ref last_name = p->last_name;
	bool in_conversion = p->in_conversion;
	p->in_conversion = false;
	struct list arguments = { 0 };
	while (is_sound(p) && !take(p, 'E')) {
		list_append(p, &arguments, parse_template_argument(p));
		skip_constraint(p);
	}
	p->last_name = last_name;
	p->in_conversion = in_conversion;
	return make_node(p, NODE_TEMPLATE, 0, name, arguments.first);
}

static bool parameters_end_at(const struct parser *p, size_t ahead)
{
	char c = peek(p, ahead);
	return !c || c == 'E' || c == '.' || c == 'Q' ||
	       ((c == 'R' || c == 'O') && peek(p, ahead + 1) == 'E');
}

ref parse_parameters(struct parser *p)
{
	if (parameters_end_at(p, 1) && take(p, 'v'))
		return 0;
	struct list parameters = { 0 };
	do
		list_append(p, &parameters, parse_type(p));
	while (!parameters_end_at(p, 0));
	return parameters.first;
}

static bool is_at_function_type(const struct parser *p)
{
	char c = peek(p, 1);
	return peek(p, 0) == 'F' ||
	       (peek(p, 0) == 'D' && (c == 'o' || c == 'O' || c == 'w' || c == 'x'));
}

static ref parse_function_type(struct parser *p, unsigned qualifiers)
{
	ref exceptions = try_phrase(p, FIRST_EXCEPTIONS, FIRST_DECLARATION);
	if (take_text(p, "Dx"))
		qualifiers |= IS_TRANSACTION_SAFE;
	parser_expect(p, 'F');
	take(p, 'Y'); // extern "C"
	ref result = parse_type(p);
	ref parameters = parse_parameters(p);
	qualifiers |= take(p, 'R') ? FOR_LVALUES : take(p, 'O') ? FOR_RVALUES : 0;
	parser_expect(p, 'E');
	if (exceptions) {
		qualifiers |= HAS_EXCEPTIONS;
		parameters = make_node(p, NODE_LIST, 0, exceptions, parameters);
	}
	return make_node(p, NODE_FUNCTION, qualifiers, result, parameters);
}

// The size of an array or a vector, which may be missing.
static ref parse_size(struct parser *p)
{
	ref size = peek(p, 0) == '_'	  ? 0
		   : is_digit(peek(p, 0)) ? parse_digits(p)
					  : parse_expression(p);
	parser_expect(p, '_');
	return size;
}

// `right` came first in the symbol, and the type that it applies to follows.
static ref applied(struct parser *p, enum node_kind kind, ref right)
{
	return make_node(p, kind, 0, parse_type(p), right);
}

static ref parse_parameter_type(struct parser *p)
{
	ref parameter = parse_template_parameter(p);
	if (peek(p, 0) != 'I' || p->in_conversion)
		return parameter;
	return with_template_arguments(p, make_substitutable(p, parameter));
}

// Clang writes its type traits this way too: __remove_cv(T).
static ref parse_vendor_type(struct parser *p)
{
	ref name = parse_source_name(p);
	if (!take(p, 'I'))
		return name;
	return make_phrase(p, PHRASE_VENDOR_TYPE, name,
			   parse_list(p, parse_template_argument, 'E'));
}

static ref parse_d_type(struct parser *p)
{
	if (take_text(p, "Dp"))
		return applied(p, NODE_EXPANSION, 0);
	if (!take_text(p, "Dv"))
		return try_phrase(p, FIRST_TYPE, FIRST_EXCEPTIONS) ?: parser_fail(p);
	take(p, '_');
	return applied(p, NODE_SUFFIXED, make_phrase(p, PHRASE_VECTOR, parse_size(p), 0));
}

static ref parse_compound_type(struct parser *p)
{
	unsigned qualifiers = parse_qualifiers(p);
	if (is_at_function_type(p))
		return parse_function_type(p, qualifiers);
	if (qualifiers)
		return make_node(p, NODE_QUALIFIED, qualifiers, parse_type(p), 0);
	if (take_text(p, "Ts") || take_text(p, "Tu") || take_text(p, "Te"))
		return parse_name(p); // After struct, union or enum.
	if (peek(p, 0) == 'T')
		return parse_parameter_type(p);
	if (peek(p, 0) == 'D')
		return parse_d_type(p);
	if (peek(p, 0) == 'U' && is_digit(peek(p, 1)) && take(p, 'U'))
		return applied(p, NODE_SUFFIXED, with_template_arguments(p, parse_source_name(p)));
	if (take(p, 'P'))
		return applied(p, NODE_POINTER, 0);
	if (take(p, 'R'))
		return applied(p, NODE_LVALUE_REFERENCE, 0);
	if (take(p, 'O'))
		return applied(p, NODE_RVALUE_REFERENCE, 0);
	if (take(p, 'M'))
		return applied(p, NODE_MEMBER_POINTER, parse_type(p));
	if (take(p, 'A'))
		return applied(p, NODE_ARRAY, parse_size(p));
	if (take(p, 'C'))
		return applied(p, NODE_SUFFIXED, make_phrase(p, PHRASE_COMPLEX, 0, 0));
	if (take(p, 'G'))
		return applied(p, NODE_SUFFIXED, make_phrase(p, PHRASE_IMAGINARY, 0, 0));
	if (take(p, 'u'))
		return parse_vendor_type(p);
	return is_lower(peek(p, 0)) ? parser_fail(p) : parse_name(p);
}

ref parse_type(struct parser *p)
{
	if (!parser_may_descend(p))
		return 0;
	if (is_lower(peek(p, 0)) || peek(p, 0) == 'D') {
		ref builtin = try_phrase(p, FIRST_BUILTIN, FIRST_TYPE);
		if (builtin)
			return builtin;
	}
	size_t known = p->node_count;
	ref node = parse_compound_type(p);
	// A substitution, or an abbreviation, is not entered again.
	const struct node *made = node_of(p, node);
	bool abbreviated = made->kind == NODE_PHRASE && made->detail >= FIRST_ABBREVIATION &&
			   made->detail < FIRST_BUILTIN;
	return node < known || abbreviated ? node : make_substitutable(p, node);
}
