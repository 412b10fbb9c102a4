// The expressions of `print`: C's, without side effects, and with gdb's ways to say which name is
// meant. Parsing needs no process.
#pragma once

#include <stdint.h>

#include "libattach/base/error.h"
#include "libattach/base/pool.h"

#define EXPRESSION_MAX_LENGTH 4096
#define EXPRESSION_MAX_NODES 256
#define EXPRESSION_MAX_DEPTH 64
#define EXPRESSION_MAX_SCOPES 2
#define ANY_NAMESPACE (-1)

// As in [[1]]::'libshop.so'::'cart.cc'::shop::total.
struct name {
	int64_t namespace_id;
	size_t scope_count;
	const char *scopes[EXPRESSION_MAX_SCOPES]; // Libraries or source files.
	const char *text;
};

struct type_spelling {
	const char *builtin; // Such as "unsigned long"; or NULL, and it has a name.
	const char *keyword; // "struct", "class", "union", "enum" or NULL.
	struct name name;
	unsigned pointers;
};

enum node_kind {
	NODE_INTEGER,
	NODE_REAL,
	NODE_NAME,
	NODE_MEMBER, // Of `left`. As in gdb, . and -> are alike.
	NODE_UNARY,  // Of `left`.
	NODE_BINARY,
	NODE_CAST,
	NODE_SIZE_OF, // Of `left`, or else of `type`.
};

// An operator of two characters.
#define PAIR(first, second) ((first) | (second) << 8)

struct node {
	enum node_kind kind;
	int column;    // From 1, in characters.
	int operation; // A character, or a PAIR. Indexing is '['.
	struct node *left, *right;
	uint64_t integer;
	double real;
	struct name name;
	struct type_spelling type; // Also that of a number.
	const void *meaning;	   // For the evaluator to keep what it has looked up.
};

// Only the process can tell whether (a)*b is a cast.
struct type_oracle {
	bool (*is_type)(void *context, const struct name *name);
	void *context;
};

// The tree is in the pool. A syntax error names its column.
struct latt_error *expression_parse(struct pool *pool, const char *text, struct type_oracle oracle,
				    struct node **ret);
