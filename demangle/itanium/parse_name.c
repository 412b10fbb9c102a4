#include "demangle/itanium/parser.h"

static ref parse_qualified_name(struct parser *p, unsigned *qualifiers_ret);

ref parse_source_name(struct parser *p)
{
	uint32_t length;
	struct cursor text;
	if (!cursor_take_decimal(&p->in, &length) || !length ||
	    !cursor_take_bytes(&p->in, length, &text))
		return parser_fail(p);
	struct cursor rest = text;
	if (cursor_take_text(&rest, "_GLOBAL__N"))
		return p->last_name = make_phrase(p, PHRASE_ANONYMOUS_NAMESPACE, 0, 0);
	return p->last_name = make_text(p, text);
}

static ref with_abi_tags(struct parser *p, ref name)
{
	ref last_name = p->last_name;
	while (take(p, 'B'))
		name = make_phrase(p, PHRASE_ABI_TAG, name, parse_source_name(p));
	p->last_name = last_name;
	return name;
}

static ref parse_substitution(struct parser *p)
{
	if (take_text(p, "St"))
		return make_phrase(p, PHRASE_STD, 0, 0);
	ref abbreviation = try_phrase(p, FIRST_ABBREVIATION, FIRST_BUILTIN);
	if (abbreviation) {
		p->last_name = abbreviation;
		return peek(p, 0) == 'B' ? make_substitutable(p, with_abi_tags(p, abbreviation))
					 : abbreviation;
	}
	parser_expect(p, 'S');
	uint32_t index = parse_index(p, 36);
	return index < p->substitution_count ? node_of(p, index)->substitution : parser_fail(p);
}

int try_operator(struct parser *p)
{
	for (int row = 0; row < OPERATOR_COUNT; row++)
		if (take_text(p, itanium_operators[row].code))
			return row;
	return -1;
}

static ref parse_operator_name(struct parser *p)
{
	if (take_text(p, "cv")) {
		bool was = p->in_conversion;
		p->in_conversion = true;
		ref type = parse_type(p);
		p->in_conversion = was;
		return make_phrase(p, PHRASE_CONVERSION, type, 0);
	}
	if (take_text(p, "li"))
		return make_phrase(p, PHRASE_LITERAL_OPERATOR, parse_source_name(p), 0);
	if (peek(p, 0) == 'v' && is_digit(peek(p, 1))) {
		p->in.at += 2;
		return make_phrase(p, PHRASE_VENDOR_OPERATOR, parse_source_name(p), 0);
	}
	int row = try_operator(p);
	return row < 0 ? parser_fail(p) : make_node(p, NODE_OPERATOR, row, 0, 0);
}

// A constructor or a destructor. Its variants (complete, base, deleting) all read alike.
static ref parse_structor(struct parser *p)
{
	bool constructs = cursor_next(&p->in) == 'C';
	bool inherited = constructs && take(p, 'I');
	char variant = cursor_next(&p->in);
	if (inherited)
		parse_type(p);
	if (variant < '0' || variant > '5' || !p->last_name)
		return parser_fail(p);
	return make_phrase(p, constructs ? PHRASE_CONSTRUCTOR : PHRASE_DESTRUCTOR, p->last_name, 0);
}

static ref parse_closure(struct parser *p)
{
	struct list declarations = { 0 };
	while (is_at_declaration(p))
		list_append(p, &declarations, parse_declaration(p));
	skip_constraint(p);
	ref parameters = parse_parameters(p);
	skip_constraint(p);
	parser_expect(p, 'E');
	ref signature = make_node(p, NODE_FUNCTION, 0, declarations.first, parameters);
	return make_node(p, NODE_CLOSURE, 0, signature, make_number(p, parse_index(p, 10) + 1));
}

// It tells apart entities of one name in one function, and is not shown.
static void skip_discriminator(struct parser *p)
{
	uint32_t number;
	if (peek(p, 0) != '_')
		return;
	if (is_digit(peek(p, 1))) {
		p->in.at += 2;
		// Older compilers wrote larger numbers in this form too.
		struct cursor rest = p->in;
		if (cursor_take_decimal(&rest, &number) && !cursor_left(&rest))
			p->in = rest;
	} else if (peek(p, 1) == '_' && is_digit(peek(p, 2))) {
		p->in.at += 2;
		cursor_take_decimal(&p->in, &number);
		parser_expect(p, '_');
	}
}

static ref parse_bare_name(struct parser *p)
{
	char c = peek(p, 0);
	if (is_digit(c))
		return parse_source_name(p);
	if (is_lower(c))
		return parse_operator_name(p);
	if (take_text(p, "DC"))
		return make_phrase(p, PHRASE_STRUCTURED_BINDING,
				   parse_list(p, parse_source_name, 'E'), 0);
	if (c == 'C' || c == 'D')
		return parse_structor(p);
	if (take_text(p, "Ul"))
		return parse_closure(p);
	if (take_text(p, "Ut"))
		return make_phrase(p, PHRASE_UNNAMED_TYPE, make_number(p, parse_index(p, 10) + 1),
				   0);
	parser_expect(p, 'L'); // Internal linkage.
	ref name = parse_source_name(p);
	skip_discriminator(p);
	return name;
}

static bool is_module(const struct parser *p, ref name)
{
	const struct node *node = node_of(p, name);
	return node->kind == NODE_PHRASE &&
	       (node->detail == PHRASE_SUBMODULE || node->detail == PHRASE_PARTITION);
}

// `module` is the start of its module's name, if a substitution gave that.
static ref parse_name_in_module(struct parser *p, ref module)
{
	while (take(p, 'W')) {
		enum phrase_row row = take(p, 'P') ? PHRASE_PARTITION : PHRASE_SUBMODULE;
		module = make_substitutable(p, make_phrase(p, row, module, parse_source_name(p)));
	}
	bool is_friend = take(p, 'F');
	ref name = parse_bare_name(p);
	if (module)
		name = make_phrase(p, PHRASE_IN_MODULE, name, module);
	name = with_abi_tags(p, name);
	return is_friend ? make_phrase(p, PHRASE_FRIEND, name, 0) : name;
}

ref parse_unqualified_name(struct parser *p)
{
	return parse_name_in_module(p, 0);
}

static ref parse_member_of(struct parser *p, ref scope)
{
	ref module = peek(p, 0) == 'S' ? parse_substitution(p) : 0;
	if (module && !is_module(p, module))
		return parser_fail(p);
	if (is_module(p, scope))
		return parse_name_in_module(p, scope);
	ref name = parse_name_in_module(p, module);
	return scope ? make_node(p, NODE_NESTED, 0, scope, name) : name;
}

static ref parse_nested_name(struct parser *p, unsigned *qualifiers_ret)
{
	*qualifiers_ret = take(p, 'H') ? HAS_EXPLICIT_THIS : parse_qualifiers(p);
	*qualifiers_ret |= take(p, 'R') ? FOR_LVALUES : take(p, 'O') ? FOR_RVALUES : 0;

	ref name = peek(p, 0) == 'S' ? parse_substitution(p) : 0;
	while (is_sound(p)) {
		if (name && take(p, 'M'))
			continue; // A closure follows, from the initializer of that member.
		if (name && peek(p, 0) == 'I')
			name = with_template_arguments(p, name);
		else if (!name && peek(p, 0) == 'T')
			name = parse_template_parameter(p);
		else if (!name && peek(p, 0) == 'D' && (peek(p, 1) == 't' || peek(p, 1) == 'T'))
			name = try_phrase(p, FIRST_TYPE, FIRST_EXCEPTIONS);
		else
			name = parse_member_of(p, name);
		if (take(p, 'E'))
			break;
		make_substitutable(p, name);
	}
	return name;
}

static ref parse_local_name(struct parser *p, unsigned *qualifiers_ret)
{
	ref function = parse_encoding(p), entity;
	parser_expect(p, 'E');
	if (take(p, 's')) {
		entity = make_phrase(p, PHRASE_STRING_LITERAL, 0, 0);
	} else {
		if (take(p, 'd')) {
			ref number = make_number(p, parse_index(p, 10) + 1);
			function = make_node(p, NODE_LOCAL, 0, function,
					     make_phrase(p, PHRASE_DEFAULT_ARGUMENT, number, 0));
		}
		entity = parse_qualified_name(p, qualifiers_ret);
	}
	if (node_of(p, entity)->kind != NODE_CLOSURE)
		skip_discriminator(p);
	return make_node(p, NODE_LOCAL, 0, function, entity);
}

// The qualifiers are those of a member function.
static ref parse_qualified_name(struct parser *p, unsigned *qualifiers_ret)
{
	if (!parser_may_descend(p))
		return 0;
	if (take(p, 'N'))
		return parse_nested_name(p, qualifiers_ret);
	if (take(p, 'Z'))
		return parse_local_name(p, qualifiers_ret);

	bool in_std = peek(p, 0) == 'S' && peek(p, 1) == 't';
	ref scope = peek(p, 0) == 'S' ? parse_substitution(p) : 0;
	if (scope && !in_std && !is_module(p, scope))
		return with_template_arguments(p, scope);
	ref name = parse_member_of(p, scope);
	return peek(p, 0) == 'I' ? with_template_arguments(p, make_substitutable(p, name)) : name;
}

ref parse_name(struct parser *p)
{
	unsigned qualifiers;
	return parse_qualified_name(p, &qualifiers);
}

// Only templates have their result in the symbol, and of those not the ones that declare none.
static bool has_result(const struct parser *p, ref function)
{
	const struct node *node = node_of(p, function);
	while (node->kind == NODE_LOCAL)
		node = node_of(p, node->right);
	if (node->kind != NODE_TEMPLATE)
		return false;
	node = node_of(p, node->left);
	if (node->kind == NODE_NESTED)
		node = node_of(p, node->right);
	while (node->kind == NODE_PHRASE &&
	       (node->detail == PHRASE_ABI_TAG || node->detail == PHRASE_IN_MODULE))
		node = node_of(p, node->left);
	return node->kind != NODE_PHRASE ||
	       (node->detail != PHRASE_CONSTRUCTOR && node->detail != PHRASE_DESTRUCTOR &&
		node->detail != PHRASE_CONVERSION);
}

ref parse_encoding(struct parser *p)
{
	if (!parser_may_descend(p))
		return 0;
	if (peek(p, 0) == 'T' || peek(p, 0) == 'G')
		return try_phrase(p, FIRST_SPECIAL_NAME, FIRST_EXPRESSION) ?: parser_fail(p);
	unsigned qualifiers = 0;
	ref entity = parse_qualified_name(p, &qualifiers);
	if (!peek(p, 0) || peek(p, 0) == 'E' || peek(p, 0) == '.')
		return entity;
	if (take_text(p, "Ua9enable_ifI")) // Clang's attribute, which is not shown.
		parse_list(p, parse_template_argument, 'E');
	ref result = has_result(p, entity) ? parse_type(p) : 0;
	ref type = make_node(p, NODE_FUNCTION, qualifiers, result, parse_parameters(p));
	skip_constraint(p);
	return make_node(p, NODE_ENCODING, 0, entity, type);
}
