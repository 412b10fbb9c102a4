// From a tree to a value. It may run once for each thread, so look-ups are kept in the tree.
#include <string.h>

#include "libattach/print/names.h"
#include "libattach/print/near.h"
#include "libattach/print/values.h"
#include "proto/macros.h"

static struct latt_error *look_up(struct printing *printing, struct node *node)
{
	struct variable variable;
	TRY(names_find_variable(printing, &node->name, &variable));
	if (!printing->library)
		printing->library = variable.library;
	node->meaning = pool_copy(printing->pool, &variable, sizeof(variable));
	return node->meaning ? NULL : error_no_memory();
}

struct latt_error *evaluate_names(struct printing *printing, struct node *node)
{
	if (!node)
		return NULL;
	if (node->kind == NODE_NAME)
		return look_up(printing, node);
	if (node->kind == NODE_CAST || (node->kind == NODE_SIZE_OF && !node->left)) {
		const struct type *type;
		TRY(names_find_type(printing, &node->type, &type));
		node->meaning = type;
	}
	TRY(evaluate_names(printing, node->left));
	return evaluate_names(printing, node->right);
}

static struct latt_error *take_name(struct printing *printing, struct node *node, struct value *ret)
{
	const struct variable *variable = node->meaning;
	if (variable->storage == VARIABLE_CONSTANT) {
		*ret = value_integer(variable->type, variable->number);
		return NULL;
	}
	uint64_t block = 0;
	if (variable->storage == VARIABLE_THREAD_LOCAL)
		TRY(printing_find_block(printing, variable->library, &block));
	*ret = value_at(variable->type, block + variable->number);
	ret->is_errno = variable->is_errno;
	return value_follow(printing, ret);
}

static struct latt_error *take_member(struct printing *printing, const char *name,
				      struct value *value)
{
	TRY(value_as_structure(printing, value));
	const struct members *members = members_of(printing, value->type);
	struct near near = { printing, name };
	FOR_EACH (member, members->each, members->count) {
		if (strcmp(member->name, name) != 0)
			near_offer(&near, member->name);
		else if (value_has_member(printing, value->address, members, member))
			return value_of_member(printing, value->address, member, value);
		else
			return error_create(LATT_ERROR_NOT_FOUND,
					    "it holds another variant than %s; print it whole",
					    name);
	}
	return error_create(LATT_ERROR_NOT_FOUND, "%s has no member '%s'; %s",
			    type_spell(printing, value->type), name,
			    near_advice(&near, "print it whole to see which it has"));
}

static struct latt_error *take_address(struct printing *printing, struct value *value)
{
	if (!value->in_memory)
		return error_create(LATT_ERROR_INVALID, "it has no address; leave out the &");
	bool typed = value->type->kind != TYPE_UNKNOWN;
	*value =
		value_integer(type_pointer_to(printing, typed ? value->type : type_builtin("void")),
			      value->address);
	return NULL;
}

static struct latt_error *take_size(struct printing *printing, struct node *node,
				    struct value *value)
{
	if (!node->left)
		value->type = node->meaning;
	const struct type *bare = type_complete(printing, value->type);
	if (bare->kind == TYPE_DAMAGED || bare->kind == TYPE_FUNCTION ||
	    type_is_declaration(bare) || (bare->kind == TYPE_ARRAY && bare->count == UNBOUNDED))
		return value_unfit(printing, value,
				   "has no known size; try a member or an element");
	*value = value_integer(type_builtin("unsigned long"), bare->size);
	return NULL;
}

static struct latt_error *repeat(struct printing *printing, struct value *value, struct value count)
{
	TRY(value_load(printing, &count));
	if (!value->in_memory || value->type->kind == TYPE_UNKNOWN)
		return value_unfit(printing, value, "is not in memory here; write *POINTER@COUNT");
	if (!type_is_integral(type_bare(count.type)) || !count.integer || count.integer > INT32_MAX)
		return error_create(LATT_ERROR_INVALID, "that is no count; give one from 1 to %d",
				    INT32_MAX);
	*value = value_at(type_array_of(printing, value->type, count.integer), value->address);
	return NULL;
}

static struct latt_error *take_element(struct printing *printing, struct value *value,
				       struct value index)
{
	enum type_kind kind = type_bare(value->type)->kind;
	if (kind != TYPE_ARRAY && kind != TYPE_POINTER)
		return value_unfit(printing, value, "has no elements; print it alone");
	TRY(value_binary(printing, '+', value, index));
	return value_dereference(printing, value);
}

static bool is_logical(const struct node *node)
{
	return node->operation == PAIR('&', '&') || node->operation == PAIR('|', '|');
}

// `value` holds the left operand, and gets the result.
static struct latt_error *apply(struct printing *printing, struct node *node, struct value *value,
				struct value right)
{
	switch (node->kind) {
	case NODE_INTEGER:
		*value = value_integer(type_builtin(node->type.builtin), node->integer);
		return NULL;
	case NODE_REAL:
		*value = (struct value){ type_builtin(node->type.builtin), .real = node->real };
		return NULL;
	case NODE_NAME:
		return take_name(printing, node, value);
	case NODE_MEMBER:
		return take_member(printing, node->name.text, value);
	case NODE_SIZE_OF:
		return take_size(printing, node, value);
	case NODE_CAST:
		return value_cast(printing, node->meaning, value);
	case NODE_UNARY:
		return node->operation == '&'	? take_address(printing, value)
		       : node->operation == '*' ? value_dereference(printing, value)
						: value_unary(printing, node->operation, value);
	default:
		return node->operation == '@' ? repeat(printing, value, right)
		       : node->operation == '['
			       ? take_element(printing, value, right)
			       : value_binary(printing, node->operation, value, right);
	}
}

// The right side is not read if the left decides, so that p && p->x is safe.
static struct latt_error *evaluate_logical(struct printing *printing, struct node *node,
					   struct value *ret)
{
	TRY(evaluate(printing, node->left, ret));
	TRY(value_load(printing, ret));
	if (value_is_true(ret) == (node->operation == PAIR('&', '&'))) {
		TRY(evaluate(printing, node->right, ret));
		TRY(value_load(printing, ret));
	}
	*ret = value_integer(type_builtin("int"), value_is_true(ret));
	return NULL;
}

struct latt_error *evaluate(struct printing *printing, struct node *node, struct value *ret)
{
	if (is_logical(node))
		return evaluate_logical(printing, node, ret);
	struct value right = *ret = value_integer(type_builtin("int"), 0);
	if (node->left)
		TRY(evaluate(printing, node->left, ret));
	if (node->right)
		TRY(evaluate(printing, node->right, &right));
	struct latt_error *error = apply(printing, node, ret, right);
	return error && node->kind != NODE_NAME ? error_wrap(error, "at column %d", node->column)
						: error;
}
