// Types as C writes them, which is from the inside out.
#include <string.h>

#include "libattach/print/types.h"

#define MAX_STEPS 256 // For one spelling. Damaged parameter lists can multiply without end.

struct speller {
	struct printing *printing;
	int steps;
};

static const char *spell(struct speller *speller, const struct type *type, const char *inner);

static bool is_in_c(Dwarf_Die *die)
{
	Dwarf_Die unit;
	uint64_t language = DW_LANG_C; // A unit that dwz has made names none.
	if (dwarf_diecu(die, &unit, NULL, NULL))
		die_number(&unit, DW_AT_language, &language);
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static const char *own_name(struct printing *printing, const struct type *type)
{
	Dwarf_Die die = type->die;
	if (!type->module || type->kind == TYPE_OPAQUE)
		return type->name ? type->name : "<unnamed>";
	const char *name = die_full_name(printing, &die);
	if ((type->kind != TYPE_STRUCT && type->kind != TYPE_ENUM) || (name && !is_in_c(&die)))
		return name ? name : "<unnamed>";
	const char *keyword = type->kind == TYPE_ENUM		     ? "enum"
			      : dwarf_tag(&die) == DW_TAG_union_type ? "union"
								     : "struct";
	return printing_format(printing, "%s %s", keyword, name ? name : "{...}");
}

static const char *parameters(struct speller *speller, const struct type *function)
{
	struct printing *printing = speller->printing;
	Dwarf_Die die = function->die;
	const char *list = "";
	FOR_EACH_CHILD(child, &die)
	{
		if (speller->steps++ > MAX_STEPS)
			break;
		const char *one =
			dwarf_tag(&child) == DW_TAG_unspecified_parameters
				? "..."
				: spell(speller, type_of(printing, function->module, &child), "");
		list = printing_format(printing, "%s%s%s", list, *list ? ", " : "", one);
	}
	return *list ? list : "void";
}

static const char *spell_pointer(struct speller *speller, const struct type *type,
				 const char *inner)
{
	const struct type *target = type->target;
	while (target->kind == TYPE_QUALIFIED)
		target = target->target;
	bool wraps =
		target->kind == TYPE_ARRAY || (target->kind == TYPE_FUNCTION && target->module);
	return spell(speller, type->target,
		     printing_format(speller->printing, "%s%c%s%s", wraps ? "(" : "",
				     type->kind == TYPE_POINTER ? '*' : '&', inner,
				     wraps ? ")" : ""));
}

static const char *spell_qualified(struct speller *speller, const struct type *type,
				   const char *inner)
{
	struct printing *printing = speller->printing;
	// gcc qualifies both an array and its elements.
	if (type->target->kind == TYPE_ARRAY && type->target->target->kind == TYPE_QUALIFIED)
		return spell(speller, type->target, inner);
	if (type->target->kind == TYPE_POINTER)
		return spell(speller, type->target,
			     printing_format(printing, " %s%s%s", type->name,
					     *inner == '*' ? " " : "", inner));
	return printing_format(printing, "%s %s", type->name, spell(speller, type->target, inner));
}

static const char *spell(struct speller *speller, const struct type *type, const char *inner)
{
	struct printing *printing = speller->printing;
	if (speller->steps++ > MAX_STEPS)
		return "...";
	if (type->kind == TYPE_QUALIFIED)
		return spell_qualified(speller, type, inner);
	if ((type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE) && !type->name)
		return spell_pointer(speller, type, inner);
	if (type->kind == TYPE_ARRAY)
		return spell(speller, type->target,
			     type->count == UNBOUNDED
				     ? printing_format(printing, "%s[]", inner)
				     : printing_format(printing, "%s[%lu]", inner, type->count));
	if (type->kind == TYPE_FUNCTION && type->module)
		return spell(speller, type->target,
			     printing_format(printing, "%s(%s)", inner, parameters(speller, type)));
	// Finding the scopes takes a walk through the unit, so it is done once for all threads.
	if (type->module && !type->spelling)
		((struct type *)type)->spelling = own_name(printing, type);
	return printing_format(printing, "%s%s%s",
			       type->module ? type->spelling : own_name(printing, type),
			       *inner ? " " : "", inner);
}

const char *type_spell(struct printing *printing, const struct type *type)
{
	return spell(&(struct speller){ printing }, type, "");
}
