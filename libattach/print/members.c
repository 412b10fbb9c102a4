#include "libattach/print/members.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "proto/macros.h"

#define MAX_MEMBERS 8192
#define MAX_NESTING 64

struct listing {
	struct printing *printing;
	struct members members;
	size_t steps;
};

// What the members of one part of the structure have in common.
struct part {
	const struct type *type;
	struct member base; // Its `name` is that of the base class, if the part lies in one.
	int nesting;
};

static void list_part(struct listing *listing, const struct part *part);

// Compilers say "this + *(*this - slot)" in these six steps.
static bool read_virtual_base(const Dwarf_Op *steps, size_t count, struct member *member)
{
	if (count != 6 || steps[0].atom != DW_OP_dup || steps[3].atom != DW_OP_minus ||
	    member->vtable_slot)
		return false;
	bool is_literal = steps[2].atom >= DW_OP_lit0 && steps[2].atom <= DW_OP_lit31;
	member->vtable_slot = is_literal ? (uint64_t)steps[2].atom - DW_OP_lit0 : steps[2].number;
	member->vtable_offset = member->offset;
	member->offset = 0;
	return true;
}

static void add_offset(Dwarf_Die *die, struct member *member)
{
	Dwarf_Attribute location;
	Dwarf_Op *steps;
	size_t count;
	if (!dwarf_attr(die, DW_AT_data_member_location, &location))
		return;
	bool readable = dwarf_getlocation(&location, &steps, &count) == 0;
	if (readable && count == 1 && steps->atom == DW_OP_plus_uconst)
		member->offset += steps->number;
	else if (!readable || !read_virtual_base(steps, count, member))
		member->fault = "its place in the structure is not understood";
}

static void add_bits(Dwarf_Die *die, struct member *member)
{
	uint64_t size = 0, position = 0, unit = type_bare(member->type)->size;
	die_number(die, DW_AT_bit_size, &size);
	// Before DWARF 4, and in clang's, it counts from the top bit of a unit.
	if (!die_number(die, DW_AT_data_bit_offset, &position) &&
	    die_number(die, DW_AT_bit_offset, &position)) {
		die_number(die, DW_AT_byte_size, &unit);
		position = unit * 8 - position - size;
	}
	member->offset += position / 8;
	if (size > 64 || (size && !type_is_integral(type_bare(member->type)))) {
		member->fault = "it is a bit field that is not understood";
	} else if (size) {
		member->bit_size = (unsigned)size;
		member->bit_offset = position % 8;
	}
}

static struct member read_member(struct listing *listing, const struct part *part, Dwarf_Die *die)
{
	struct member member = part->base;
	member.name = pool_copy_text(listing->printing->pool, dwarf_diename(die));
	member.type = type_of(listing->printing, part->type->module, die);
	add_offset(die, &member);
	add_bits(die, &member);
	return member;
}

static void add(struct listing *listing, const struct part *part, struct member member)
{
	const char *owner = part->base.name;
	FOR_EACH (other, listing->members.each, owner ? listing->members.count : 0)
		if (strcmp(other->name, member.name) == 0)
			member.name =
				printing_format(listing->printing, "%s::%s", owner, member.name);
	struct member *added = ARRAY_APPEND(listing->members.each, listing->members.count);
	if (added)
		*added = member;
	else
		listing->printing->pool->failed = true;
}

static void list_variants(struct listing *listing, const struct part *part, Dwarf_Die *variants)
{
	struct part inner = *part;
	Dwarf_Die tag_die;
	if (die_reference(variants, DW_AT_discr, &tag_die)) {
		struct member tag = read_member(listing, part, &tag_die);
		inner.base.tag = pool_copy(listing->printing->pool, &tag, sizeof(tag));
	}
	FOR_EACH_CHILD(variant, variants)
	{
		Dwarf_Die die;
		if (listing->steps++ > MAX_MEMBERS)
			return;
		if (dwarf_tag(&variant) != DW_TAG_variant || dwarf_child(&variant, &die) != 0)
			continue;
		inner.base.has_tag_value =
			die_number(&variant, DW_AT_discr_value, &inner.base.tag_value);
		struct member member = read_member(listing, &inner, &die);
		if (member.name)
			add(listing, part, member);
	}
}

static void list_inner(struct listing *listing, const struct part *part, struct member member,
		       bool inherited)
{
	const struct type *bare = type_complete(listing->printing, member.type);
	struct part inner = { bare, member, part->nesting + 1 };
	inner.base.name = !inherited ? part->base.name : bare->name ? bare->name : "<base>";
	if (bare->kind == TYPE_STRUCT && !type_is_declaration(bare) &&
	    inner.nesting < MAX_NESTING) {
		list_part(listing, &inner);
	} else if (inherited) {
		member.name = printing_format(listing->printing, "<%s>", inner.base.name);
		member.fault = "no DWARF defines this base class";
		add(listing, part, member);
	}
}

// Its own members come first, so that they keep their names.
static void list_part(struct listing *listing, const struct part *part)
{
	Dwarf_Die die = part->type->die;
	FOR_EACH_CHILD(child, &die)
	{
		if (dwarf_tag(&child) == DW_TAG_variant_part)
			list_variants(listing, part, &child);
		if (dwarf_tag(&child) != DW_TAG_member || dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		if (listing->steps++ > MAX_MEMBERS)
			return;
		struct member member = read_member(listing, part, &child);
		if (member.name)
			add(listing, part, member);
		else
			list_inner(listing, part, member, false);
	}
	FOR_EACH_CHILD(child, &die)
	if (dwarf_tag(&child) == DW_TAG_inheritance && listing->steps++ <= MAX_MEMBERS)
		list_inner(listing, part, read_member(listing, part, &child), true);
}

const struct members *members_of(struct printing *printing, const struct type *bare)
{
	static const struct members none;
	if (bare->members)
		return bare->members;
	struct listing listing = { printing };
	list_part(&listing, &(struct part){ bare });
	if (listing.steps > MAX_MEMBERS)
		printing_note_gap(printing, "value", "members past %d are left out", MAX_MEMBERS);
	struct members *members = POOL_ARRAY(printing->pool, struct members, 1);
	if (members && listing.members.count) {
		members->each = pool_copy(printing->pool, listing.members.each,
					  listing.members.count * sizeof(struct member));
		members->count = members->each ? listing.members.count : 0;
	}
	free(listing.members.each);
	return ((struct type *)bare)->members = members ? members : &none;
}
