#include "libattach/print/values.h"

#include <string.h>

#include "proto/macros.h"

#define MAX_POINTERS_FOLLOWED 16

struct latt_error *value_unreadable(uint64_t address)
{
	return error_create(LATT_ERROR_NOT_FOUND, "the memory at 0x%lx is unreadable; %s", address,
			    address < CPU_PAGE_SIZE ? "a pointer is null"
						    : "--where tells what is there");
}

struct latt_error *value_unfit(struct printing *printing, const struct value *value,
			       const char *why)
{
	const struct type *bare = type_bare(value->type);
	if (bare->kind == TYPE_UNKNOWN || bare->kind == TYPE_DAMAGED)
		return error_create(LATT_ERROR_NOT_FOUND,
				    "no DWARF gives its type; cast it, as in (int)NAME");
	return error_create(LATT_ERROR_INVALID, "its type is %s, which %s",
			    type_spell(printing, value->type), why);
}

static uint64_t extend(uint64_t number, uint64_t bits, bool is_signed)
{
	if (!bits || bits >= 64)
		return number;
	number <<= 64 - bits;
	return is_signed ? (uint64_t)((int64_t)number >> (64 - bits)) : number >> (64 - bits);
}

struct value value_integer(const struct type *type, uint64_t number)
{
	const struct type *bare = type_bare(type);
	return (struct value){ type, .integer = extend(number, bare->size * 8, bare->is_signed) };
}

static struct latt_error *fetch(struct printing *printing, uint64_t address, void *ret, size_t size)
{
	return read_bytes(&printing->loader.process->reader, address, ret, size)
		       ? NULL
		       : value_unreadable(address);
}

struct latt_error *value_follow(struct printing *printing, struct value *value)
{
	const struct type *bare = type_bare(value->type);
	if (bare->kind != TYPE_REFERENCE || !value->in_memory)
		return NULL;
	value->type = bare->target;
	return fetch(printing, value->address, &value->address, sizeof(value->address));
}

struct latt_error *value_load(struct printing *printing, struct value *value)
{
	const struct type *bare = type_bare(value->type);
	if (!value->in_memory)
		return NULL;
	if (bare->kind == TYPE_ARRAY || bare->kind == TYPE_FUNCTION) {
		const struct type *target = bare->kind == TYPE_ARRAY ? bare->target : value->type;
		*value = value_integer(type_pointer_to(printing, target), value->address);
		return NULL;
	}
	if (!type_is_integral(bare) && bare->kind != TYPE_REAL && bare->kind != TYPE_POINTER)
		return value_unfit(printing, value, "is not a number; choose a member, or use &");
	union {
		uint64_t words[2];
		float single;
		double twice;
		long double extended;
	} bytes = { 0 };
	TRY(fetch(printing, value->address, &bytes, bare->size));
	if (bare->kind == TYPE_REAL) {
		*value = (struct value){ value->type, .real = bare->size == 4 ? bytes.single
							      : bare->size == 8
								      ? bytes.twice
								      : (double)bytes.extended };
		return NULL;
	}
	bool is_negative = bare->is_signed && (int64_t)bytes.words[0] < 0;
	if (bare->size > 8 && bytes.words[1] != (is_negative ? UINT64_MAX : 0))
		return value_unfit(printing, value, "needs over 64 bits here; print it alone");
	*value = value_integer(value->type, bytes.words[0]);
	return NULL;
}

struct latt_error *value_as_address(struct printing *printing, struct value value, uint64_t *ret)
{
	const struct type *bare = type_bare(value.type);
	if (bare->kind == TYPE_REAL)
		return value_unfit(printing, &value, "is not an address; use &");
	if (bare->kind == TYPE_POINTER || type_is_integral(bare))
		TRY(value_load(printing, &value));
	*ret = value.in_memory ? value.address : value.integer;
	return NULL;
}

struct latt_error *value_dereference(struct printing *printing, struct value *value)
{
	TRY(value_load(printing, value));
	const struct type *bare = type_bare(value->type);
	// As in gdb, *0x1000 is a number there.
	const struct type *target = bare->kind == TYPE_POINTER ? bare->target : type_builtin("int");
	if (bare->kind == TYPE_REAL || type_bare(target)->kind == TYPE_VOID)
		return value_unfit(printing, value,
				   "points to no type; cast it, as in *(int *)NAME");
	*value = value_at(target, value->integer);
	return NULL;
}

struct latt_error *value_as_structure(struct printing *printing, struct value *value)
{
	for (int i = 0; i < MAX_POINTERS_FOLLOWED; i++) {
		enum type_kind kind = type_bare(value->type)->kind;
		if (kind == TYPE_POINTER || kind == TYPE_ARRAY)
			TRY(value_dereference(printing, value));
	}
	const struct type *bare = type_complete(printing, value->type);
	if (bare->kind != TYPE_STRUCT)
		return value_unfit(printing, value, "has no members; print it alone");
	if (type_is_declaration(bare))
		return error_create(LATT_ERROR_NOT_FOUND,
				    "no DWARF defines %s; install its library's debug file",
				    type_spell(printing, bare));
	value->type = bare;
	return NULL;
}

struct latt_error *value_of_member(struct printing *printing, uint64_t structure,
				   const struct member *member, struct value *ret)
{
	if (member->fault)
		return error_create(LATT_ERROR_UNSUPPORTED, "%s; --dump shows the bytes",
				    member->fault);
	if (member->vtable_slot) {
		uint64_t vtable, distance;
		TRY(fetch(printing, structure + member->vtable_offset, &vtable, sizeof(vtable)));
		TRY(fetch(printing, vtable - member->vtable_slot, &distance, sizeof(distance)));
		structure += member->vtable_offset + distance;
	}
	*ret = value_at(member->type, structure + member->offset);
	if (!member->bit_size)
		return value_follow(printing, ret);
	unsigned __int128 bits = 0;
	TRY(fetch(printing, ret->address, &bits, (member->bit_offset + member->bit_size + 7) / 8));
	*ret = value_integer(member->type,
			     extend((uint64_t)(bits >> member->bit_offset), member->bit_size,
				    type_bare(member->type)->is_signed));
	return NULL;
}

bool value_has_member(struct printing *printing, uint64_t structure, const struct members *members,
		      const struct member *member)
{
	if (!member->tag)
		return true;
	uint64_t tag = 0, size = LESSER(type_bare(member->tag->type)->size, sizeof(tag));
	if (!read_bytes(&printing->loader.process->reader, structure + member->tag->offset, &tag,
			size))
		return true;
	const struct member *chosen = NULL;
	FOR_EACH (each, members->each, members->count)
		if (each->tag == member->tag &&
		    (each->has_tag_value ? extend(each->tag_value, size * 8, false) == tag
					 : !chosen))
			chosen = each;
	return member == chosen;
}
