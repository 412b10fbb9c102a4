// Recursive descent over the grammar of the Itanium C++ ABI, section 5.1.
//
// A failure is sticky and empties the input. So callers need not check each step: every loop ends,
// and whatever is built after that is thrown away.
#pragma once

#include "demangle/itanium/grammar.h"
#include "demangle/itanium/tree.h"

struct parser {
	struct cursor in;
	struct tree *tree;
	size_t node_count, substitution_count;
	enum parse_result result;
	ref last_name;	    // What a constructor here would be called.
	bool in_conversion; // Template arguments after a parameter are the operator's own.
	bool scope_is_type; // How to read `sr` before a plain name; see parse_unresolved_name().
	bool met_such_scope;
};

typedef ref production(struct parser *p);

static inline char peek(const struct parser *p, size_t ahead)
{
	return cursor_peek(&p->in, ahead);
}

static inline bool take(struct parser *p, char c)
{
	return cursor_take(&p->in, c);
}

static inline bool take_text(struct parser *p, const char *text)
{
	return peek(p, 0) == text[0] && cursor_take_text(&p->in, text);
}

static inline bool is_sound(const struct parser *p)
{
	return p->result == PARSE_DONE;
}

static inline const struct node *node_of(const struct parser *p, ref node)
{
	return &p->tree->nodes[node];
}

// parser.c
ref parser_fail(struct parser *p);
void parser_expect(struct parser *p, char c);
// Every cycle in the grammar asks this. After a no, the parser has failed.
bool parser_may_descend(struct parser *p);
ref make_node(struct parser *p, enum node_kind kind, unsigned detail, ref left, ref right);
ref make_text(struct parser *p, struct cursor text);
ref make_number(struct parser *p, uint32_t number);
ref make_substitutable(struct parser *p, ref node);

static inline ref make_phrase(struct parser *p, enum phrase_row row, ref first, ref second)
{
	return make_node(p, NODE_PHRASE, row, first, second);
}

struct list {
	ref first, last;
};
void list_append(struct parser *p, struct list *list, ref item);
ref parse_list(struct parser *p, production *parse_item, char end);

ref parse_digits(struct parser *p);
// `_` is 0, `0_` is 1, and so on.
uint32_t parse_index(struct parser *p, unsigned base);
// Returns 0, having taken nothing, if none of those rows is next.
ref try_phrase(struct parser *p, enum phrase_row first, enum phrase_row end);

// parse_name.c
production parse_encoding, parse_name, parse_source_name, parse_unqualified_name;
// Returns the row, or -1 having taken nothing.
int try_operator(struct parser *p);

// parse_type.c
production parse_type, parse_template_parameter, parse_template_argument, parse_declaration;
unsigned parse_qualifiers(struct parser *p);
ref parse_parameters(struct parser *p);
// Returns `name` itself if no arguments follow.
ref with_template_arguments(struct parser *p, ref name);
bool is_at_declaration(const struct parser *p);
void skip_constraint(struct parser *p);

// parse_expression.c
production parse_expression, parse_unresolved_name, parse_initializer, parse_requirement;
