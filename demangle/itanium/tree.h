// A C++ symbol once it is parsed. Substitutions share nodes, so the tree is as small as the symbol
// even where the name is exponentially longer.
#pragma once

#include "demangle/bounds.h"
#include "demangle/text.h"

// An index into the nodes. 0 is no node, and may be followed: its kind and children are 0 again.
typedef uint16_t ref;

enum node_kind {
	NODE_NONE,
	NODE_TEXT,   // left: offset in the symbol; right: length
	NODE_NUMBER, // left: the low half; right: the high one
	NODE_LIST,   // left: an item; right: the rest
	NODE_PHRASE, // detail: its row; left: operand 1; right: operand 2, or a list of 2 and 3

	NODE_ENCODING,	// left: name; right: function type
	NODE_NESTED,	// left::right
	NODE_LOCAL,	// left: the function; right: what is declared in it
	NODE_TEMPLATE,	// left<right>
	NODE_OPERATOR,	// detail: its row
	NODE_CLOSURE,	// left: function type, whose "result" lists template parameters; right:
			// number
	NODE_PARAMETER, // Of a template. left: its index; detail: its level
	NODE_PACK,	// left: a list
	NODE_EXPANSION, // left: the pattern

	NODE_QUALIFIED, // left: type; detail: qualifiers
	NODE_POINTER,	// left: type
	NODE_LVALUE_REFERENCE,
	NODE_RVALUE_REFERENCE,
	NODE_MEMBER_POINTER, // left: the member's type; right: the class
	NODE_SUFFIXED,	     // left: type; right: a vendor's qualifier, or the like
	NODE_ARRAY,	     // left: element; right: size
	NODE_FUNCTION,	     // left: result; right: parameters; detail: qualifiers

	NODE_LITERAL, // left: type; right: digits; detail: it is negative
	NODE_SIGN,    // An operator without the word. detail: its row
	NODE_UNARY,   // detail: the operator's row
	NODE_BINARY,
};

enum {
	IS_CONST = 1 << 0,
	IS_VOLATILE = 1 << 1,
	IS_RESTRICT = 1 << 2,
	// The rest are for functions.
	FOR_LVALUES = 1 << 3,
	FOR_RVALUES = 1 << 4,
	IS_TRANSACTION_SAFE = 1 << 5,
	HAS_EXCEPTIONS = 1 << 6, // The list of parameters starts with an exception specification.
	HAS_EXPLICIT_THIS = 1 << 7,
};

// Nodes may lie in the caller's array of char.
struct __attribute__((may_alias)) node {
	uint8_t kind, detail;
	ref left, right;
	ref substitution; // No part of this node: entry N of that table is kept in node N.
};

struct tree {
	const char *symbol;
	struct node *nodes;
	size_t capacity;
	ref root;
	uintptr_t stack_limit;
};

enum parse_result {
	PARSE_DONE,
	PARSE_MALFORMED,
	PARSE_NEEDS_ROOM,
};

// `symbol` is what follows "_Z". Sets `tree->root`.
enum parse_result itanium_parse(struct tree *tree, struct cursor symbol);
bool itanium_print(const struct tree *tree, bool with_parameters, struct name_text *name);
