#include "demangle/itanium/printer.h"

bool printer_step(struct printer *p)
{
	if (p->failed || p->out->cut)
		return false;
	p->failed = --p->steps_left == 0 || stack_is_used_up(p->tree->stack_limit);
	return !p->failed;
}

static bool has_third_operand(const char *format)
{
	for (; *format; format++)
		if ((*format == '@' || *format == '$') && format[1] == '3')
			return true;
	return false;
}

static struct term operand_of(const struct printer *p, struct term phrase, char number)
{
	if (number == '1')
		return left_of(p, phrase);
	struct term rest = right_of(p, phrase);
	if (!has_third_operand(itanium_phrases[phrase.node->detail].format))
		return rest;
	return left_of(p, number == '2' ? rest : right_of(p, rest));
}

static void print_format(struct printer *p, struct term phrase, const char *format)
{
	for (; *format; format++) {
		if ((*format != '@' && *format != '$') || !is_digit(format[1])) {
			name_put_char(p->out, *format);
			continue;
		}
		struct term operand = operand_of(p, phrase, format[1]);
		// A function that is called has arguments in place of its parameters.
		if (is_phrase(phrase, PHRASE_CALL) && operand.node->kind == NODE_ENCODING)
			operand = left_of(p, operand);
		if (*format++ == '$')
			print_operand(p, operand);
		else
			print_term(p, operand);
	}
}

static void print_phrase(struct printer *p, struct term term)
{
	enum phrase_row row = term.node->detail;
	const struct node *first = left_of(p, term).node;
	if ((row == PHRASE_CONSTRUCTOR || row == PHRASE_DESTRUCTOR) && first->kind == NODE_PHRASE &&
	    first->detail >= FIRST_ABBREVIATION && first->detail < FIRST_BUILTIN) {
		put(p, row == PHRASE_DESTRUCTOR ? "~" : "");
		put(p, itanium_abbreviated_class(first->detail));
		return;
	}
	if ((row == PHRASE_PACK_SIZE || row == PHRASE_CAPTURED_PACK_SIZE) &&
	    print_pack_size(p, term))
		return;

	int pack_index = p->pack_index;
	if (row >= FIRST_FOLD && row < END_OF_FOLDS)
		p->pack_index = WHOLE_PACK;
	bool is_first_module = row == PHRASE_SUBMODULE && !term.node->left;
	print_format(p, term, is_first_module ? "@2" : itanium_phrases[row].format);
	p->pack_index = pack_index;
}

static void print_leaf(struct printer *p, const struct node *node)
{
	if (node->kind == NODE_TEXT) {
		const char *start = p->tree->symbol + node->left;
		name_put_span(p->out, (struct cursor){ start, start + node->right });
	} else if (node->kind == NODE_NUMBER) {
		name_put_number(p->out, node->left | (uint32_t)node->right << 16, 10);
	} else {
		const char *sign = itanium_operators[node->detail].sign;
		if (node->kind == NODE_OPERATOR)
			put(p, is_lower(sign[0]) ? "operator " : "operator");
		put(p, sign);
	}
}

void print_term(struct printer *p, struct term term)
{
	term = resolve(p, term);
	if (!printer_step(p))
		return;
	switch ((enum node_kind)term.node->kind) {
	case NODE_NONE:
		break;
	case NODE_TEXT:
	case NODE_NUMBER:
	case NODE_OPERATOR:
	case NODE_SIGN:
		print_leaf(p, term.node);
		break;
	case NODE_LIST:
		print_list(p, term);
		break;
	case NODE_PHRASE:
		print_phrase(p, term);
		break;
	case NODE_ENCODING:
		print_encoding(p, term,
			       term.node == p->subject ||
				       left_of(p, term).node->kind != NODE_LOCAL);
		break;
	case NODE_NESTED:
		print_term(p, left_of(p, term));
		put(p, "::");
		print_term(p, right_of(p, term));
		break;
	case NODE_LOCAL:
		print_local(p, term);
		break;
	case NODE_TEMPLATE:
		print_template(p, term);
		break;
	case NODE_CLOSURE:
		print_closure(p, term);
		break;
	case NODE_PARAMETER:
		print_closure_parameter(p, term);
		break;
	case NODE_PACK:
		print_list(p, left_of(p, term));
		break;
	case NODE_EXPANSION:
		print_expansion(p, term);
		break;
	case NODE_QUALIFIED ... NODE_FUNCTION:
		print_before(p, term);
		print_after(p, term);
		break;
	case NODE_LITERAL:
		print_literal(p, term);
		break;
	case NODE_UNARY:
	case NODE_BINARY:
		print_operation(p, term);
		break;
	}
}

bool itanium_print(const struct tree *tree, bool with_parameters, struct name_text *name)
{
	struct printer p = { tree, name, MAX_STEPS, .pack_index = WHOLE_PACK };
	struct term root = { &tree->nodes[tree->root] }, subject = root;
	while (is_phrase(subject, PHRASE_CLONE))
		subject = left_of(&p, subject);
	p.subject = subject.node;
	if (!with_parameters)
		root = subject.node->kind == NODE_ENCODING ? left_of(&p, subject) : subject;
	print_term(&p, root);
	return !p.failed;
}
