// Values, and what the operators make of them. Memory is read only when a number is needed.
#pragma once

#include "libattach/print/members.h"

struct value {
	const struct type *type;
	bool in_memory;
	uint64_t address;
	// If it is not in memory:
	uint64_t integer; // Extended to 64 bits as its type has it.
	double real;
	bool is_errno;
};

static inline struct value value_at(const struct type *type, uint64_t address)
{
	return (struct value){ type, true, address };
}

// Cuts the number to the type's size.
struct value value_integer(const struct type *type, uint64_t number);

// Follows a reference.
struct latt_error *value_follow(struct printing *printing, struct value *value);
// Makes it a number that is not in memory. An array or a function becomes a pointer.
struct latt_error *value_load(struct printing *printing, struct value *value);
// What a pointer or a number holds, or where anything else lies.
struct latt_error *value_as_address(struct printing *printing, struct value value, uint64_t *ret);
struct latt_error *value_dereference(struct printing *printing, struct value *value);
// Follows pointers until it is a complete structure, which becomes its type.
struct latt_error *value_as_structure(struct printing *printing, struct value *value);

struct latt_error *value_of_member(struct printing *printing, uint64_t structure,
				   const struct member *member, struct value *ret);
// False for a variant that the Rust enum does not hold now.
bool value_has_member(struct printing *printing, uint64_t structure, const struct members *members,
		      const struct member *member);

NEVER_NULL struct latt_error *value_unreadable(uint64_t address);
// "it is a TYPE, which WHY".
NEVER_NULL struct latt_error *value_unfit(struct printing *printing, const struct value *value,
					  const char *why);

// arithmetic.c. Both leave the result in `value`.
struct latt_error *value_unary(struct printing *printing, int operation, struct value *value);
struct latt_error *value_binary(struct printing *printing, int operation, struct value *value,
				struct value right);
struct latt_error *value_cast(struct printing *printing, const struct type *type,
			      struct value *value);
bool value_is_true(const struct value *loaded);

// evaluate.c. The first looks up the tree's names and types, and must come before the second.
struct latt_error *evaluate_names(struct printing *printing, struct node *node);
struct latt_error *evaluate(struct printing *printing, struct node *node, struct value *ret);

// show.c. Only the outermost value can fail; within it, a part is unknown.
struct latt_error *show_value(struct printing *printing, struct value value,
			      struct latt_value *ret);
struct latt_error *show_bytes(struct printing *printing, uint64_t address, uint64_t size,
			      struct latt_value *ret);
