// Rust's v0 scheme. Its grammar has things in the order in which they are written, so it is read
// and written in one pass. A back reference is read again from where it points.
//
// A failure is sticky and empties the input, so callers need not check each step.
#pragma once

#include "demangle/bounds.h"
#include "demangle/text.h"

struct v0 {
	struct cursor in;
	const char *start; // Back references count from here.
	struct name_text *out;
	size_t steps_left;
	uintptr_t stack_limit;
	uint64_t lifetime_count; // Those that enclosing binders have introduced.
	bool with_hashes;
	bool silent; // What is being read is not shown.
	bool failed;
};

typedef void v0_production(struct v0 *v);

static inline bool v0_take(struct v0 *v, char c)
{
	return cursor_take(&v->in, c);
}

// v0.c
void v0_fail(struct v0 *v);
void v0_put(struct v0 *v, const char *text);
void v0_put_number(struct v0 *v, uint64_t number, unsigned base);
// Runs a production, here or where a back reference points, and limits stack and time.
void v0_descend(struct v0 *v, v0_production *production);
// Items up to an E. Returns how many.
size_t v0_list(struct v0 *v, v0_production *item, const char *separator);
// The same in parentheses, where one item alone needs a comma.
void v0_tuple(struct v0 *v, v0_production *item);
uint64_t v0_base62(struct v0 *v);
// 0 if the tag is not next, and otherwise one more than the number after it.
uint64_t v0_tagged_number(struct v0 *v, char tag);
void v0_identifier(struct v0 *v);
v0_production v0_path, v0_value_path, v0_argument;

// v0_type.c
v0_production v0_type;
void v0_lifetime(struct v0 *v, uint64_t index);
// NULL if the letter is not that of a basic type.
const char *v0_basic_type(char letter);

// v0_constant.c
v0_production v0_constant;
