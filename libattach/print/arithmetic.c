// Operators and casts, by C's rules. What C leaves undefined is an error, or wraps around.
#include "libattach/print/values.h"
#include "proto/macros.h"

#define NOT_FOR_OPERATOR "does not suit this operator; cast it"

static enum type_kind kind_of(const struct value *value)
{
	return type_bare(value->type)->kind;
}

static struct value truth(bool holds)
{
	return value_integer(type_builtin("int"), holds);
}

bool value_is_true(const struct value *loaded)
{
	return kind_of(loaded) == TYPE_REAL ? loaded->real != 0 : loaded->integer != 0;
}

static double as_real(const struct value *value)
{
	if (kind_of(value) == TYPE_REAL)
		return value->real;
	return type_bare(value->type)->is_signed ? (double)(int64_t)value->integer
						 : (double)value->integer;
}

static bool is_double(const struct value *value)
{
	return kind_of(value) == TYPE_REAL && type_bare(value->type)->size > sizeof(float);
}

static const struct type *common_type(const struct value *a, const struct value *b)
{
	const struct type *left = type_bare(a->type), *right = type_bare(b->type);
	uint64_t size = left->size > 4 || right->size > 4 ? 8 : 4;
	bool is_unsigned = (left->size >= size && !left->is_signed) ||
			   (right->size >= size && !right->is_signed);
	if (size == 8)
		return type_builtin(is_unsigned ? "unsigned long" : "long");
	return type_builtin(is_unsigned ? "unsigned int" : "int");
}

struct latt_error *value_unary(struct printing *printing, int operation, struct value *value)
{
	TRY(value_load(printing, value));
	if (operation == '!') {
		*value = truth(!value_is_true(value));
	} else if (kind_of(value) == TYPE_REAL && operation != '~') {
		value->real = operation == '-' ? -value->real : value->real;
	} else if (type_is_integral(type_bare(value->type))) {
		uint64_t number = value->integer;
		*value = value_integer(common_type(value, value), operation == '-'   ? -number
								  : operation == '~' ? ~number
										     : number);
	} else {
		return value_unfit(printing, value, NOT_FOR_OPERATOR);
	}
	return NULL;
}

// Returns false if it is no comparison. With a NaN, none of the three holds.
static bool compare(int operation, bool less, bool equal, bool greater, struct value *ret)
{
	const struct {
		int operation;
		bool holds;
	} results[] = { { '<', less },
			{ '>', greater },
			{ PAIR('<', '='), less || equal },
			{ PAIR('>', '='), greater || equal },
			{ PAIR('=', '='), equal },
			{ PAIR('!', '='), !equal } };
	FOR_EACH (result, results, ARRAY_SIZE(results)) {
		if (result->operation == operation) {
			*ret = truth(result->holds);
			return true;
		}
	}
	return false;
}

static struct latt_error *on_reals(struct printing *printing, int operation, struct value *value,
				   struct value right)
{
	bool is_float = !is_double(value) && !is_double(&right);
	double a = is_float ? (float)as_real(value) : as_real(value);
	double b = is_float ? (float)as_real(&right) : as_real(&right);
	if (compare(operation, (a < b), (a == b), (a > b), value))
		return NULL;
	if (operation != '+' && operation != '-' && operation != '*' && operation != '/')
		return value_unfit(printing, kind_of(value) == TYPE_REAL ? value : &right,
				   NOT_FOR_OPERATOR);
	double real = operation == '+'	 ? a + b
		      : operation == '-' ? a - b
		      : operation == '*' ? a * b
					 : a / b;
	*value = (struct value){ type_builtin(is_float ? "float" : "double"),
				 .real = is_float ? (float)real : real };
	return NULL;
}

static struct latt_error *on_pointer(struct printing *printing, int operation, struct value *value,
				     struct value right)
{
	uint64_t a = value->integer, b = right.integer;
	if (compare(operation, (a < b), (a == b), (a > b), value))
		return NULL;
	if (operation == '+' && kind_of(value) != TYPE_POINTER) {
		struct value offset = *value;
		*value = right;
		return on_pointer(printing, operation, value, offset);
	}
	bool both = kind_of(&right) == TYPE_POINTER;
	if (kind_of(value) != TYPE_POINTER || (operation != '-' && (operation != '+' || both)))
		return value_unfit(printing, both ? &right : value, NOT_FOR_OPERATOR);
	int64_t size = (int64_t)type_complete(printing, type_bare(value->type)->target)->size;
	if (size <= 0)
		return value_unfit(printing, value,
				   "points to something of no known size; cast it");
	if (both)
		*value = value_integer(type_builtin("long"), (uint64_t)((int64_t)(a - b) / size));
	else
		value->integer = a + (operation == '+' ? b : -b) * (uint64_t)size;
	return NULL;
}

static struct latt_error *divide(int operation, bool is_signed, uint64_t a, uint64_t b,
				 uint64_t *ret)
{
	if (!b)
		return error_create(LATT_ERROR_INVALID, "it divides by zero; print the divisor");
	uint64_t quotient = !is_signed	      ? a / b
			    : b == UINT64_MAX ? -a
					      : (uint64_t)((int64_t)a / (int64_t)b);
	*ret = operation == '/' ? quotient : a - quotient * b;
	return NULL;
}

static struct latt_error *shift(int operation, struct value *value, uint64_t distance)
{
	const struct type *type = common_type(value, value);
	uint64_t number = value->integer;
	if (distance >= type->size * 8)
		return error_create(LATT_ERROR_INVALID, "it shifts by %ld bits; keep to 0 to %lu",
				    (int64_t)distance, type->size * 8 - 1);
	*value = value_integer(type, operation == PAIR('<', '<') ? number << distance
				     : type->is_signed ? (uint64_t)((int64_t)number >> distance)
						       : number >> distance);
	return NULL;
}

static struct latt_error *on_integers(int operation, struct value *value, struct value right)
{
	if (operation == PAIR('<', '<') || operation == PAIR('>', '>'))
		return shift(operation, value, right.integer);
	const struct type *type = common_type(value, &right);
	uint64_t a = value_integer(type, value->integer).integer;
	uint64_t b = value_integer(type, right.integer).integer;
	bool less = type->is_signed ? (int64_t)a < (int64_t)b : a < b;
	if (compare(operation, less, a == b, !less && a != b, value))
		return NULL;
	uint64_t result = operation == '+'   ? a + b
			  : operation == '-' ? a - b
			  : operation == '*' ? a * b
			  : operation == '&' ? a & b
			  : operation == '|' ? a | b
					     : a ^ b;
	if (operation == '/' || operation == '%')
		TRY(divide(operation, type->is_signed, a, b, &result));
	*value = value_integer(type, result);
	return NULL;
}

struct latt_error *value_binary(struct printing *printing, int operation, struct value *value,
				struct value right)
{
	TRY(value_load(printing, value));
	TRY(value_load(printing, &right));
	bool has_real = kind_of(value) == TYPE_REAL || kind_of(&right) == TYPE_REAL;
	if (kind_of(value) != TYPE_POINTER && kind_of(&right) != TYPE_POINTER)
		return has_real ? on_reals(printing, operation, value, right)
				: on_integers(operation, value, right);
	if (has_real)
		return value_unfit(printing, kind_of(value) == TYPE_REAL ? value : &right,
				   NOT_FOR_OPERATOR);
	return on_pointer(printing, operation, value, right);
}

struct latt_error *value_cast(struct printing *printing, const struct type *type,
			      struct value *value)
{
	const struct type *bare = type_complete(printing, type), *old = type_bare(value->type);
	bool is_number =
		type_is_integral(bare) || bare->kind == TYPE_REAL || bare->kind == TYPE_POINTER;
	if (old->kind == TYPE_UNKNOWN && old->size && bare->size > old->size)
		return error_create(LATT_ERROR_INVALID,
				    "it has %lu bytes, and %s has %lu; cast it to a smaller type",
				    old->size, type_spell(printing, type), bare->size);
	// As in gdb, what has no type is taken to have this one.
	if (value->in_memory && bare->kind != TYPE_VOID &&
	    (old->kind == TYPE_UNKNOWN || !is_number)) {
		value->type = type;
		return NULL;
	}
	if (!is_number)
		return value_unfit(printing, value, "cannot become that; cast to a pointer");
	TRY(value_load(printing, value));
	double real = as_real(value);
	if (bare->kind == TYPE_REAL)
		*value = (struct value){ type, .real = bare->size == 4 ? (float)real : real };
	else if (bare->kind == TYPE_BOOLEAN)
		*value = value_integer(type, value_is_true(value));
	else if (old->kind != TYPE_REAL)
		*value = value_integer(type, value->integer);
	else if (real >= -0x1p63 && real < 0x1p64)
		*value = value_integer(type, real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real);
	else
		return error_create(LATT_ERROR_INVALID, "%g fits no integer; print it alone", real);
	return NULL;
}
