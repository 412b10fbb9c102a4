#include "demangle/itanium/printer.h"

static bool is_conversion(const struct printer *p, struct term name)
{
	while (is_phrase(name, PHRASE_ABI_TAG))
		name = left_of(p, name);
	return is_phrase(name, PHRASE_CONVERSION);
}

void print_template(struct printer *p, struct term term)
{
	// In `template <class T> operator T()`, the name uses the arguments that follow it.
	struct scope own = { term.scope, term.node->right };
	struct term name = left_of(p, term);
	if (name.node->kind == NODE_NESTED && is_conversion(p, right_of(p, name))) {
		print_term(p, left_of(p, name));
		put(p, "::");
		name = right_of(p, name);
	}
	if (is_conversion(p, name))
		name.scope = &own;
	print_term(p, name);

	put(p, name_last(p->out) == '<' ? " <" : "<");
	bool ends_empty = print_list(p, right_of(p, term));
	put(p, name_last(p->out) == '>' && !ends_empty ? " >" : ">");
}

void print_encoding(struct printer *p, struct term term, bool with_result)
{
	struct term name = left_of(p, term), function = right_of(p, term), innermost = name;
	while (innermost.node->kind == NODE_LOCAL)
		innermost = right_of(p, innermost);
	struct scope own = { term.scope, innermost.node->right };
	if (innermost.node->kind == NODE_TEMPLATE)
		function.scope = &own;

	with_result &= function.node->left != 0;
	if (with_result)
		print_result(p, left_of(p, function));
	print_term(p, name);
	print_parameters(p, function);
	if (with_result)
		print_after(p, left_of(p, function));
}

void print_local(struct printer *p, struct term term)
{
	// The function's result would read as the type of what is declared in it.
	struct term function = left_of(p, term);
	if (function.node->kind == NODE_ENCODING)
		print_encoding(p, function, false);
	else
		print_term(p, function);
	put(p, "::");
	print_term(p, right_of(p, term));
}

// The symbol has no names for a closure's template parameters, so we make some up.
static void print_invented_name(struct printer *p, struct term declaration, unsigned index)
{
	const char *code = itanium_phrases[declaration.node->detail].code;
	if (code[1] == 'p')
		code = itanium_phrases[left_of(p, declaration).node->detail].code;
	put(p, code[1] == 'n' ? "$N" : code[1] == 't' ? "$TT" : "$T");
	name_put_number(p->out, index, 10);
}

void print_closure_parameter(struct printer *p, struct term parameter)
{
	struct term list = term_at(p, parameter, parameter.scope->arguments);
	unsigned index = parameter.node->left;
	for (unsigned i = 0; i < index && list.node->kind == NODE_LIST && printer_step(p); i++)
		list = right_of(p, list);
	if (list.node->kind == NODE_LIST) {
		print_invented_name(p, left_of(p, list), index);
	} else {
		put(p, "auto:");
		name_put_number(p->out, index + 1, 10);
	}
}

void print_closure(struct printer *p, struct term term)
{
	struct term signature = left_of(p, term);
	struct scope own = { term.scope, signature.node->left, .is_closure = true };
	signature.scope = &own;

	put(p, "{lambda");
	struct term list = left_of(p, signature);
	for (unsigned i = 0; list.node->kind == NODE_LIST && printer_step(p); i++) {
		put(p, i ? ", " : "<");
		print_term(p, left_of(p, list));
		put(p, " ");
		print_invented_name(p, left_of(p, list), i);
		list = right_of(p, list);
	}
	put(p, signature.node->left ? ">" : "");
	print_parameters(p, signature);
	put(p, "#");
	print_term(p, right_of(p, term));
	put(p, "}");
}
