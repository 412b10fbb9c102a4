#include "demangle/itanium/parser.h"

ref parser_fail(struct parser *p)
{
	if (is_sound(p))
		p->result = PARSE_MALFORMED;
	p->in.at = p->in.end;
	return 0;
}

void parser_expect(struct parser *p, char c)
{
	if (!take(p, c))
		parser_fail(p);
}

bool parser_may_descend(struct parser *p)
{
	if (stack_is_used_up(p->tree->stack_limit) || !cursor_left(&p->in))
		parser_fail(p);
	return is_sound(p);
}

static bool has_room(struct parser *p, size_t used)
{
	if (used == p->tree->capacity && is_sound(p)) {
		parser_fail(p);
		p->result = PARSE_NEEDS_ROOM;
	}
	return is_sound(p);
}

ref make_node(struct parser *p, enum node_kind kind, unsigned detail, ref left, ref right)
{
	if (!has_room(p, p->node_count))
		return 0;
	struct node *node = &p->tree->nodes[p->node_count];
	node->kind = kind;
	node->detail = detail;
	node->left = left;
	node->right = right;
	return p->node_count++;
}

ref make_text(struct parser *p, struct cursor text)
{
	return make_node(p, NODE_TEXT, 0, text.at - p->tree->symbol, cursor_left(&text));
}

ref make_number(struct parser *p, uint32_t number)
{
	return make_node(p, NODE_NUMBER, 0, number & 0xffff, number >> 16);
}

ref make_substitutable(struct parser *p, ref node)
{
	if (has_room(p, p->substitution_count))
		p->tree->nodes[p->substitution_count++].substitution = node;
	return node;
}

void list_append(struct parser *p, struct list *list, ref item)
{
	ref cell = make_node(p, NODE_LIST, 0, item, 0);
	if (list->last)
		p->tree->nodes[list->last].right = cell;
	else
		list->first = cell;
	list->last = cell;
}

ref parse_list(struct parser *p, production *parse_item, char end)
{
	struct list list = { 0 };
	while (is_sound(p) && !take(p, end))
		list_append(p, &list, parse_item(p));
	return list.first;
}

ref parse_digits(struct parser *p)
{
	const char *start = p->in.at;
	while (is_digit(peek(p, 0)))
		p->in.at++;
	return start == p->in.at ? parser_fail(p)
				 : make_text(p, (struct cursor){ start, p->in.at });
}

uint32_t parse_index(struct parser *p, unsigned base)
{
	if (take(p, '_'))
		return 0;
	uint32_t index = 0;
	do {
		char c = cursor_next(&p->in);
		unsigned digit = is_digit(c) ? c - '0' : is_upper(c) ? c - 'A' + 10 : (int)base;
		if (digit >= base || index > 1 << 24)
			return parser_fail(p);
		index = index * base + digit;
	} while (!take(p, '_'));
	return index + 1;
}

static void skip_number(struct parser *p)
{
	uint32_t number;
	take(p, 'n');
	if (!cursor_take_decimal(&p->in, &number))
		parser_fail(p);
}

static void skip_call_offset(struct parser *p)
{
	if (take(p, 'v')) {
		skip_number(p);
		parser_expect(p, '_');
	} else {
		parser_expect(p, 'h');
	}
	skip_number(p);
	parser_expect(p, '_');
}

static bool skip_operand(struct parser *p, char letter)
{
	if (letter == '#')
		skip_number(p);
	else if (letter == 'o')
		skip_call_offset(p);
	else if (letter == '_' || letter == 'E')
		parser_expect(p, letter);
	else
		return false;
	return true;
}

static ref parse_sign(struct parser *p)
{
	int row = try_operator(p);
	return row < 0 ? parser_fail(p) : make_node(p, NODE_SIGN, row, 0, 0);
}

static ref parse_sequence_number(struct parser *p)
{
	return make_number(p, cursor_left(&p->in) ? parse_index(p, 36) : 0);
}

static ref parse_operand(struct parser *p, char letter)
{
	static const struct {
		char letter;
		char list_end;
		production *parse;
	} operands[] = {
		{ 'e', 0, parse_expression },
		{ 't', 0, parse_type },
		{ 'l', 'E', parse_expression },
		{ 'p', '_', parse_expression },
		{ 'n', 0, parse_name },
		{ 'f', 0, parse_encoding },
		{ 's', 0, parse_source_name },
		{ 'u', 0, parse_unresolved_name },
		{ 'a', 0, parse_template_argument },
		{ 'A', 'E', parse_template_argument },
		{ 'c', 0, parse_declaration },
		{ 'D', 'E', parse_declaration },
		{ 'i', 0, parse_initializer },
		{ 'T', 'E', parse_type },
		{ 'r', 'E', parse_requirement },
		{ 'd', 0, parse_digits },
		{ 'q', 0, parse_sequence_number },
		{ 'O', 0, parse_sign },
	};
	for (size_t i = 0; i < DEMANGLE_COUNT(operands); i++)
		if (operands[i].letter == letter)
			return operands[i].list_end
				       ? parse_list(p, operands[i].parse, operands[i].list_end)
				       : operands[i].parse(p);
	return parser_fail(p);
}

ref try_phrase(struct parser *p, enum phrase_row first, enum phrase_row end)
{
	enum phrase_row row = first;
	while (row < end && !take_text(p, itanium_phrases[row].code))
		row++;
	if (row == end)
		return 0;

	ref operands[3] = { 0 };
	size_t count = 0;
	for (const char *letter = itanium_phrases[row].operands; *letter; letter++)
		if (!skip_operand(p, *letter))
			operands[count++] = parse_operand(p, *letter);
	if (count == 3)
		operands[1] = make_node(p, NODE_LIST, 0, operands[1],
					make_node(p, NODE_LIST, 0, operands[2], 0));
	return make_phrase(p, row, operands[0], operands[1]);
}

// What compilers add to the copies that they make of a function: ".cold", ".constprop.0".
static ref with_clone_suffixes(struct parser *p, ref node)
{
	while (peek(p, 0) == '.') {
		const char *start = p->in.at++;
		while (is_lower(peek(p, 0)) || is_upper(peek(p, 0)) || is_digit(peek(p, 0)) ||
		       peek(p, 0) == '_')
			p->in.at++;
		if (p->in.at == start + 1)
			return parser_fail(p);
		while (peek(p, 0) == '.' && is_digit(peek(p, 1)))
			for (p->in.at++; is_digit(peek(p, 0));)
				p->in.at++;
		node = make_phrase(p, PHRASE_CLONE, node,
				   make_text(p, (struct cursor){ start, p->in.at }));
	}
	return node;
}

enum parse_result itanium_parse(struct tree *tree, struct cursor symbol)
{
	tree->symbol = symbol.at;
	for (bool scope_is_type = false;; scope_is_type = true) {
		struct parser p = { symbol, tree, .scope_is_type = scope_is_type };
		make_node(&p, NODE_NONE, 0, 0, 0);
		tree->root = with_clone_suffixes(&p, parse_encoding(&p));
		if (cursor_left(&p.in))
			parser_fail(&p);
		if (p.result != PARSE_MALFORMED || scope_is_type || !p.met_such_scope)
			return p.result;
	}
}
