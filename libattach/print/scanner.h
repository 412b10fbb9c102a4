// The words of an expression: numbers, names and the spellings of types.
#pragma once

#include "libattach/print/expression.h"

struct scanner {
	struct pool *pool;
	const char *text, *at; // `at` is never on a space.
	// The first fault. Once it is set, whatever is returned means nothing.
	const char *fault, *fault_at;
};

// Returns false.
bool scanner_fail(struct scanner *scanner, const char *fault);
int scanner_column(const struct scanner *scanner, const char *at);
void scanner_skip(struct scanner *scanner, size_t length);

// Each of these moves on only if what it looks for is next.
bool scanner_take(struct scanner *scanner, const char *token);
bool scanner_take_word(struct scanner *scanner, const char *word);
bool scanner_take_number(struct scanner *scanner, struct node *ret);
bool scanner_take_name(struct scanner *scanner, struct name *ret);
bool scanner_take_member(struct scanner *scanner, struct name *ret);
// It also takes a plain name, which may turn out to be a variable's.
bool scanner_take_type(struct scanner *scanner, struct type_spelling *ret);

bool scanner_is_word_byte(char byte);
