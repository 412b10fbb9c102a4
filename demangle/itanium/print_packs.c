// Template parameters, the packs that they may stand for, and lists in which those are spread out.
#include "demangle/itanium/printer.h"

static struct term item_at(struct printer *p, struct term list, unsigned index)
{
	while (index-- && list.node->kind == NODE_LIST && printer_step(p))
		list = right_of(p, list);
	return left_of(p, list);
}

static bool is_bound(struct term term)
{
	return term.node->kind == NODE_PARAMETER && !(term.scope && term.scope->is_closure);
}

// An argument is read in the scope around its template. So a chain of them has an end.
static struct term argument_for(struct printer *p, struct term parameter)
{
	const struct scope *scope = parameter.scope;
	struct term arguments = { &p->tree->nodes[scope ? scope->arguments : 0],
				  scope ? scope->outer : NULL };
	return item_at(p, arguments, parameter.node->left);
}

struct term resolve(struct printer *p, struct term term)
{
	while (is_bound(term) && printer_step(p)) {
		term = argument_for(p, term);
		if (term.node->kind == NODE_PACK && p->pack_index != WHOLE_PACK)
			term = item_at(p, left_of(p, term), p->pack_index);
		p->failed |= term.node->kind == NODE_NONE;
	}
	return term;
}

static int list_length(struct printer *p, struct term list)
{
	int length = 0;
	for (; list.node->kind == NODE_LIST && printer_step(p); list = right_of(p, list))
		length++;
	return length;
}

int pack_length(struct printer *p, struct term pattern)
{
	int length = -1;
	for (; length < 0 && printer_step(p); pattern = right_of(p, pattern)) {
		enum node_kind kind = pattern.node->kind;
		struct term argument = is_bound(pattern) ? argument_for(p, pattern) : pattern;
		if (kind == NODE_PARAMETER && argument.node->kind == NODE_PACK)
			length = list_length(p, left_of(p, argument));
		// These have no children, or have parameters of their own.
		if (kind <= NODE_NUMBER || kind == NODE_PARAMETER || kind == NODE_EXPANSION ||
		    kind == NODE_CLOSURE || kind == NODE_ENCODING)
			break;
		length = pack_length(p, left_of(p, pattern));
	}
	return length;
}

void print_expansion(struct printer *p, struct term expansion)
{
	struct term pattern = left_of(p, expansion);
	int length = pack_length(p, pattern), outer_index = p->pack_index;
	if (length < 0) {
		print_operand(p, pattern);
		put(p, "...");
	}
	for (int i = 0; i < length && printer_step(p); i++) {
		put(p, i ? ", " : "");
		p->pack_index = i;
		print_term(p, pattern);
	}
	p->pack_index = outer_index;
}

static bool is_empty(struct printer *p, struct term item)
{
	item = resolve(p, item);
	if (item.node->kind == NODE_EXPANSION)
		return pack_length(p, left_of(p, item)) == 0;
	if (item.node->kind != NODE_PACK)
		return false;
	struct term list = left_of(p, item);
	while (list.node->kind == NODE_LIST && printer_step(p) && is_empty(p, left_of(p, list)))
		list = right_of(p, list);
	return list.node->kind != NODE_LIST;
}

bool print_list(struct printer *p, struct term list)
{
	bool any = false, ends_empty = false;
	for (; list.node->kind == NODE_LIST && printer_step(p); list = right_of(p, list)) {
		struct term item = left_of(p, list);
		ends_empty = is_empty(p, item);
		if (ends_empty)
			continue;
		put(p, any ? ", " : "");
		any = true;
		if (item.node->kind == NODE_PACK)
			ends_empty = print_list(p, left_of(p, item));
		else
			print_term(p, item);
	}
	return any && ends_empty;
}
