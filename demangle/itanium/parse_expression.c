#include "demangle/itanium/parser.h"

static ref parse_literal(struct parser *p)
{
	ref node;
	if (take_text(p, "_Z") || take(p, 'Z')) { // Old GCCs left out the underscore.
		node = parse_encoding(p);
	} else {
		ref type = parse_type(p);
		bool negative = take(p, 'n');
		const char *start = p->in.at;
		while (hex_value(peek(p, 0)) >= 0 || peek(p, 0) == '_')
			p->in.at++;
		ref digits =
			start < p->in.at ? make_text(p, (struct cursor){ start, p->in.at }) : 0;
		node = make_node(p, NODE_LITERAL, negative, type, digits);
	}
	parser_expect(p, 'E');
	return node;
}

static ref parse_function_parameter(struct parser *p)
{
	uint32_t level;
	if (!take_text(p, "fp")) {
		p->in.at += 2;
		cursor_take_decimal(&p->in, &level);
		parser_expect(p, 'p');
	}
	parse_qualifiers(p);
	return make_phrase(p, PHRASE_FUNCTION_PARAMETER, make_number(p, parse_index(p, 10) + 1), 0);
}

static ref parse_simple_id(struct parser *p, ref scope)
{
	ref name;
	if (take_text(p, "dn")) {
		name = is_digit(peek(p, 0)) ? parse_source_name(p) : parse_type(p);
		name = make_phrase(p, PHRASE_DESTRUCTOR, name, 0);
	} else {
		take_text(p, "on");
		name = parse_unqualified_name(p);
	}
	return with_template_arguments(p, scope ? make_node(p, NODE_NESTED, 0, scope, name) : name);
}

// The ABI writes A::x as `sr 1A E 1x`, where A cannot be substituted. GCC writes `sr 1A 1x`, where
// A is a type like any other. Only what comes much later tells them apart, so a symbol that fails
// one way is read again the other.
ref parse_unresolved_name(struct parser *p)
{
	if (peek(p, 0) == 'L' || (peek(p, 0) == 'g' && peek(p, 1) == 's'))
		return parse_expression(p);
	if (!take_text(p, "sr"))
		return parse_simple_id(p, 0);
	if (!is_digit(peek(p, 0)) || p->scope_is_type)
		return parse_simple_id(p, parse_type(p));
	p->met_such_scope = true;
	ref scope = 0;
	while (is_sound(p) && !take(p, 'E'))
		scope = parse_simple_id(p, scope);
	return parse_simple_id(p, scope);
}

// What follows the type in a `new` or a conversion.
ref parse_initializer(struct parser *p)
{
	if (take(p, 'E'))
		return 0;
	if (take(p, '_') || take_text(p, "pi"))
		return make_phrase(p, PHRASE_PARENTHESES, parse_list(p, parse_expression, 'E'), 0);
	return parse_expression(p);
}

ref parse_requirement(struct parser *p)
{
	if (take(p, 'T'))
		return parse_type(p);
	if (take(p, 'Q'))
		return parse_expression(p);
	parser_expect(p, 'X');
	ref expression = parse_expression(p);
	take(p, 'N'); // noexcept
	if (take(p, 'R'))
		parse_name(p); // The concept that its type meets.
	return expression;
}

static ref parse_operation(struct parser *p)
{
	int row = try_operator(p);
	if (row < 0 || !itanium_operators[row].arity)
		return parser_fail(p);
	ref first = parse_expression(p);
	if (itanium_operators[row].arity == 1)
		return make_node(p, NODE_UNARY, row, first, 0);
	return make_node(p, NODE_BINARY, row, first, parse_expression(p));
}

ref parse_expression(struct parser *p)
{
	if (!parser_may_descend(p))
		return 0;
	char first = peek(p, 0), second = peek(p, 1);
	if (take(p, 'L'))
		return parse_literal(p);
	if (first == 'T')
		return with_template_arguments(p, parse_template_parameter(p));
	if (first == 'f' &&
	    ((second == 'p' && peek(p, 2) != 'T') || (second == 'L' && is_digit(peek(p, 2)))))
		return parse_function_parameter(p);
	if (is_digit(first) || (first == 's' && second == 'r') ||
	    ((first == 'o' || first == 'd') && second == 'n'))
		return parse_unresolved_name(p);
	if (take_text(p, "sp"))
		return make_node(p, NODE_EXPANSION, 0, parse_expression(p), 0);
	if (take_text(p, "rQ")) { // The parameters of a requires-expression are not shown.
		parse_list(p, parse_type, '_');
		return make_phrase(p, PHRASE_REQUIRES, parse_list(p, parse_requirement, 'E'), 0);
	}
	return try_phrase(p, FIRST_EXPRESSION, PHRASE_COUNT) ?: parse_operation(p);
}
