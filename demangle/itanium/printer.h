// Writes a tree out. The spelling, down to the spaces, is that of c++filt, which people search for.
#pragma once

#include "demangle/itanium/grammar.h"
#include "demangle/itanium/tree.h"

// What template parameters stand for. A substitution repeats a parameter's position and not its
// value, so one node means different things in different functions of the same symbol.
struct scope {
	const struct scope *outer;
	ref arguments; // In a closure's signature, the declarations of its parameters.
	bool is_closure;
};

// A node, and the scope in which to read it.
struct term {
	const struct node *node;
	const struct scope *scope;
};

enum {
	WHOLE_PACK = -1
};

struct printer {
	const struct tree *tree;
	struct name_text *out;
	size_t steps_left;
	const struct node *subject; // What the whole symbol names.
	int pack_index;		    // Which element of each pack is being written.
	bool failed;
};

static inline struct term term_at(const struct printer *p, struct term parent, ref node)
{
	return (struct term){ &p->tree->nodes[node], parent.scope };
}

static inline struct term left_of(const struct printer *p, struct term term)
{
	return term_at(p, term, term.node->left);
}

static inline struct term right_of(const struct printer *p, struct term term)
{
	return term_at(p, term, term.node->right);
}

static inline bool is_phrase(struct term term, enum phrase_row row)
{
	return term.node->kind == NODE_PHRASE && term.node->detail == row;
}

static inline void put(struct printer *p, const char *text)
{
	name_put(p->out, text);
}

// printer.c
// Every loop and every recursion takes steps, and ends once this says no.
bool printer_step(struct printer *p);
void print_term(struct printer *p, struct term term);

// print_packs.c
// Follows template parameters to their arguments.
struct term resolve(struct printer *p, struct term term);
// The length of the first pack that a pattern names, or -1.
int pack_length(struct printer *p, struct term pattern);
void print_expansion(struct printer *p, struct term expansion);
// With commas. Returns whether the last item was an empty pack that followed others.
bool print_list(struct printer *p, struct term list);

// print_name.c
void print_template(struct printer *p, struct term term);
void print_encoding(struct printer *p, struct term term, bool with_result);
void print_local(struct printer *p, struct term term);
void print_closure(struct printer *p, struct term term);
void print_closure_parameter(struct printer *p, struct term parameter);

// print_type.c. A declarator has parts on both sides of the name: `int (*` and `)[3]`.
void print_before(struct printer *p, struct term type);
void print_after(struct printer *p, struct term type);
// What comes before the name of a function with this result.
void print_result(struct printer *p, struct term result);
// From the opening parenthesis to the qualifiers.
void print_parameters(struct printer *p, struct term function);

// print_expression.c
void print_operand(struct printer *p, struct term term);
void print_literal(struct printer *p, struct term term);
void print_operation(struct printer *p, struct term term);
// False, having written nothing, if the packs are not known.
bool print_pack_size(struct printer *p, struct term term);
