#include "libattach/print/types.h"

#include <search.h>
#include <string.h>

#include "proto/macros.h"

#define MAX_CHAIN 64 // Of pointers, typedefs and so on. Only damage makes one that loops.
#define MAX_DIMENSIONS 16

static const struct type damaged = { TYPE_DAMAGED, "<damaged type>" };

// clang-format off
#define INTEGERS(signed_name, unsigned_name, size) \
	{ TYPE_INTEGER, signed_name, size, true }, { TYPE_INTEGER, unsigned_name, size }
static const struct type builtins[] = {
	{ TYPE_VOID, "void", 1 }, { TYPE_BOOLEAN, "bool", 1 },
	{ TYPE_CHARACTER, "char", 1, (char)-1 < 0 }, { TYPE_CHARACTER, "signed char", 1, true },
	{ TYPE_CHARACTER, "unsigned char", 1 },
	{ TYPE_REAL, "float", 4 }, { TYPE_REAL, "double", 8 }, { TYPE_REAL, "long double", 16 },
	{ TYPE_REAL, "f32", 4 }, { TYPE_REAL, "f64", 8 },
	INTEGERS("short", "unsigned short", 2), INTEGERS("int", "unsigned int", 4),
	INTEGERS("long", "unsigned long", 8), INTEGERS("ssize_t", "size_t", 8),
	INTEGERS("int8_t", "uint8_t", 1), INTEGERS("int16_t", "uint16_t", 2),
	INTEGERS("int32_t", "uint32_t", 4), INTEGERS("int64_t", "uint64_t", 8),
	INTEGERS("intptr_t", "uintptr_t", 8), INTEGERS("isize", "usize", 8),
	INTEGERS("i8", "u8", 1), INTEGERS("i16", "u16", 2), INTEGERS("i32", "u32", 4),
	INTEGERS("i64", "u64", 8),
	{ TYPE_FUNCTION, "<function>", 1 }, { TYPE_FUNCTION, "<indirect function's resolver>", 1 },
};
// clang-format on

const struct type *type_builtin(const char *name)
{
	FOR_EACH (type, builtins, ARRAY_SIZE(builtins))
		if (strcmp(type->name, name) == 0)
			return type;
	return NULL;
}

const struct type *type_create(struct printing *printing, struct type type)
{
	const struct type *copy = pool_copy(printing->pool, &type, sizeof(type));
	return copy ? copy : &damaged;
}

const struct type *type_pointer_to(struct printing *printing, const struct type *target)
{
	return type_create(printing,
			   (struct type){ TYPE_POINTER, .size = sizeof(void *), .target = target });
}

const struct type *type_array_of(struct printing *printing, const struct type *element,
				 uint64_t count)
{
	struct type array = { TYPE_ARRAY, .target = element, .count = count };
	const struct type *bare = type_complete(printing, element);
	if (bare->kind == TYPE_DAMAGED ||
	    (count != UNBOUNDED && __builtin_mul_overflow(bare->size, count, &array.size)))
		return &damaged;
	return type_create(printing, array);
}

const struct type *type_bare(const struct type *type)
{
	while (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED)
		type = type->target;
	return type;
}

bool type_is_integral(const struct type *bare)
{
	return bare->kind >= TYPE_INTEGER && bare->kind <= TYPE_ENUM;
}

bool type_is_declaration(const struct type *bare)
{
	Dwarf_Die die = bare->die;
	return bare->kind == TYPE_STRUCT && dwarf_hasattr(&die, DW_AT_declaration);
}

static const struct type *convert(struct printing *printing, struct module *module, Dwarf_Die *die,
				  int chain);

static const struct type *convert_target(struct printing *printing, struct module *module,
					 Dwarf_Die *die, int chain)
{
	Dwarf_Die target;
	if (die_reference(die, DW_AT_type, &target))
		return convert(printing, module, &target, chain + 1);
	if (!dwarf_hasattr_integrate(die, DW_AT_type))
		return type_builtin("void");
	dies_note_damage(printing, module);
	return &damaged;
}

static bool is_word_sized(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static enum type_kind base_kind(const struct type *type, uint64_t encoding)
{
	switch (encoding) {
	case DW_ATE_signed_char:
	case DW_ATE_unsigned_char:
		return type->size == 1 ? TYPE_CHARACTER : TYPE_OPAQUE;
	case DW_ATE_signed:
	case DW_ATE_unsigned:
	case DW_ATE_UTF:
		return is_word_sized(type->size) || type->size == 16 ? TYPE_INTEGER : TYPE_OPAQUE;
	case DW_ATE_boolean:
		return is_word_sized(type->size) ? TYPE_BOOLEAN : TYPE_OPAQUE;
	case DW_ATE_float:
		// _Float128 has the size of a long double, and another format.
		return type->size == 4 || type->size == 8 ||
				       (type->size == sizeof(long double) && type->name &&
					strcmp(type->name, "long double") == 0)
			       ? TYPE_REAL
			       : TYPE_OPAQUE;
	default:
		return TYPE_OPAQUE;
	}
}

static const struct type *convert_array(struct printing *printing, struct type *type)
{
	uint64_t counts[MAX_DIMENSIONS];
	size_t dimensions = 0;
	FOR_EACH_CHILD(range, &type->die)
	{
		if (dimensions == MAX_DIMENSIONS)
			return &damaged;
		uint64_t *count = &counts[dimensions++];
		if (!die_number(&range, DW_AT_count, count))
			*count = die_number(&range, DW_AT_upper_bound, count) ? *count + 1
									      : UNBOUNDED;
	}
	const struct type *array = dimensions ? type->target : &damaged;
	while (dimensions--)
		array = type_array_of(printing, array, counts[dimensions]);
	return array;
}

static const struct tag_meaning {
	int tag;
	enum type_kind kind;
	const char *name;
} tag_meanings[] = {
	{ DW_TAG_base_type, TYPE_INTEGER },
	{ DW_TAG_enumeration_type, TYPE_ENUM },
	{ DW_TAG_pointer_type, TYPE_POINTER },
	{ DW_TAG_reference_type, TYPE_REFERENCE },
	{ DW_TAG_rvalue_reference_type, TYPE_REFERENCE },
	{ DW_TAG_array_type, TYPE_ARRAY },
	{ DW_TAG_structure_type, TYPE_STRUCT },
	{ DW_TAG_class_type, TYPE_STRUCT },
	{ DW_TAG_union_type, TYPE_STRUCT },
	{ DW_TAG_subroutine_type, TYPE_FUNCTION },
	{ DW_TAG_typedef, TYPE_TYPEDEF },
	{ DW_TAG_const_type, TYPE_QUALIFIED, "const" },
	{ DW_TAG_volatile_type, TYPE_QUALIFIED, "volatile" },
	{ DW_TAG_restrict_type, TYPE_QUALIFIED, "restrict" },
	{ DW_TAG_atomic_type, TYPE_QUALIFIED, "_Atomic" },
	{ DW_TAG_ptr_to_member_type, TYPE_OPAQUE, "<pointer to a member>" },
	{ DW_TAG_unspecified_type, TYPE_OPAQUE },
};

static const struct type *describe(struct printing *printing, struct type *type, int chain)
{
	Dwarf_Die *die = &type->die;
	FOR_EACH (meaning, tag_meanings, ARRAY_SIZE(tag_meanings)) {
		if (meaning->tag == dwarf_tag(die)) {
			type->kind = meaning->kind;
			type->name = meaning->name ? meaning->name : dwarf_diename(die);
		}
	}
	if (type->kind == TYPE_DAMAGED || chain > MAX_CHAIN)
		return &damaged;
	type->target = convert_target(printing, type->module, die, chain);
	const struct type *target = type_bare(type->target);
	uint64_t encoding = 0;
	die_number(die, DW_AT_byte_size, &type->size);
	die_number(die, DW_AT_encoding, &encoding);
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (type->kind == TYPE_ARRAY)
		return convert_array(printing, type);
	if (type->kind == TYPE_INTEGER)
		type->kind = base_kind(type, encoding);
	else if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE)
		type->size = sizeof(void *);
	else if (type->kind == TYPE_OPAQUE && !type->size)
		type->size = sizeof(void *) * (target->kind == TYPE_FUNCTION ? 2 : 1);
	else if (type->kind == TYPE_ENUM && !is_word_sized(type->size))
		type->kind = TYPE_OPAQUE;
	else if (type->kind == TYPE_ENUM && !encoding)
		type->is_signed = target->is_signed || target->kind == TYPE_VOID;
	return type_create(printing, *type);
}

struct known_type {
	const void *die;
	const struct type *type;
};

static int compare_dies(const void *a, const void *b)
{
	const struct known_type *left = a, *right = b;
	return COMPARE(left->die, right->die);
}

static const struct type *convert(struct printing *printing, struct module *module, Dwarf_Die *die,
				  int chain)
{
	struct known_type key = { die->addr, &damaged };
	struct known_type **found = tfind(&key, &printing->types, compare_dies);
	if (found)
		return (*found)->type;
	// Until it is made it counts as damaged, which ends a loop.
	struct known_type *known = pool_copy(printing->pool, &key, sizeof(key));
	if (!known || !tsearch(known, &printing->types, compare_dies))
		return &damaged;
	struct type type = { .die = *die, .module = module };
	die_reference(die, DW_AT_signature, &type.die);
	known->type = describe(printing, &type, chain);
	if (known->type == &damaged)
		dies_note_damage(printing, module);
	return known->type;
}

const struct type *type_of(struct printing *printing, struct module *module, Dwarf_Die *die)
{
	return convert_target(printing, module, die, 0);
}

const struct type *type_from_die(struct printing *printing, struct module *module, Dwarf_Die *die)
{
	return convert(printing, module, die, 0);
}

struct definition_search {
	struct printing *printing;
	const char *name;
	const struct type *found;
};

static bool take_definition(void *context, struct module *module, const struct die_path *path)
{
	struct definition_search *search = context;
	Dwarf_Die die = path->die;
	int tag = dwarf_tag(&die);
	if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type &&
	     tag != DW_TAG_union_type) ||
	    dwarf_hasattr(&die, DW_AT_declaration) || !die_has_name(path, search->name))
		return false;
	search->found = type_from_die(search->printing, module, &die);
	return true;
}

const struct type *type_complete(struct printing *printing, const struct type *type)
{
	type = type_bare(type);
	if (!type_is_declaration(type) || !type->name)
		return type;
	if (type->definition)
		return type->definition;
	struct type *declared = (struct type *)type;
	declared->definition = type;
	struct definition_search search = { printing, die_full_name(printing, &declared->die),
					    type };
	dies_search(printing, type->module, DIES_OUTSIDE_FUNCTIONS, take_definition, &search);
	FOR_EACH (library, printing->loader.libraries, printing->loader.count)
		if (search.found == type && library != type->module->library)
			dies_search(printing, modules_of(&printing->modules, library),
				    DIES_OUTSIDE_FUNCTIONS, take_definition, &search);
	return declared->definition = search.found;
}

static void leave_to_pool(void *known)
{
}

void types_deinit(struct printing *printing)
{
	tdestroy(printing->types, leave_to_pool);
}
