#include "libattach/symbols/source.h"

#include <dwarf.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_DEPTH 512

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

// Takes the result of one of libdw's calls that give 0 for success, 1 for the end, and -1.
static bool goes_on(struct source_index *index, int result)
{
	index->met_damage |= result < 0;
	return result == 0;
}

static void clear(struct die_ranges *list)
{
	free(list->ranges);
	*list = (struct die_ranges){ 0 };
}

// Code that the linker has dropped is said to be at 0 or 1.
static void add_ranges(struct die_ranges *list, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct die_range *range =
			start > 1 && start < end ? ARRAY_APPEND(list->ranges, list->count) : NULL;
		if (range)
			*range = (struct die_range){ start, end, *die };
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct die_range *left = a, *right = b;
	return COMPARE(left->start, right->start);
}

static void put_in_order(struct die_ranges *list)
{
	if (list->count)
		qsort(list->ranges, list->count, sizeof(struct die_range), compare_starts);
}

static int compare_address(const void *address, const void *element)
{
	const struct die_range *range = element;
	return *(const uint64_t *)address < range->start ? -1
							 : *(const uint64_t *)address >= range->end;
}

static bool find_range(const struct die_ranges *list, uint64_t address, Dwarf_Die *ret)
{
	const struct die_range *range = list->count ? bsearch(&address, list->ranges, list->count,
							      sizeof(*range), compare_address)
						    : NULL;
	if (range)
		*ret = range->die;
	return range;
}

// clang leaves its units out of .debug_aranges, which is all that libdw looks at.
static bool find_unit(struct source_index *index, Dwarf *dwarf, uint64_t address, Dwarf_Die *ret)
{
	if (dwarf_addrdie(dwarf, address, ret) && dwarf_haspc(ret, address) > 0)
		return true;
	if (!index->has_units) {
		Dwarf_Die die;
		for (Dwarf_CU *unit = NULL;
		     goes_on(index, dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL));)
			if (die.addr && goes_on(index, -(dwarf_tag(&die) == DW_TAG_invalid)))
				add_ranges(&index->units, &die);
		put_in_order(&index->units);
		index->has_units = true;
	}
	return find_range(&index->units, address, ret);
}

// A function can lie in a namespace, a class or another function.
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static void index_functions(struct source_index *index, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	for (int result = depth < MAX_DEPTH ? dwarf_child(parent, &die) : -1;
	     goes_on(index, result); result = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram)
			add_ranges(&index->functions, &die);
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
			index_functions(index, &die, depth + 1);
	}
}

static bool find_function(struct source_index *index, Dwarf_Die *unit, uint64_t address,
			  Dwarf_Die *ret)
{
	if (index->unit != unit->addr) {
		index->unit = unit->addr;
		clear(&index->functions);
		index_functions(index, unit, 0);
		put_in_order(&index->functions);
	}
	return find_range(&index->functions, address, ret);
}

// Moves `scope` to its child that holds the address.
static bool enter(struct source_index *index, Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die die;
	for (int result = dwarf_child(scope, &die); goes_on(index, result);
	     result = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&die, address) > 0) {
			*scope = die;
			return true;
		}
	}
	return false;
}

// A linkage name says more only if it is mangled: in C it is some internal alias.
static const char *name_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	if (!name)
		name = dwarf_formstring(
			dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute));
	return name && (has_prefix(name, "_Z") || has_prefix(name, "_R")) ? name
									  : dwarf_diename(function);
}

static void set_call_site(Dwarf_Die *unit, Dwarf_Die *inlined, struct source_place *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		caller->file = dwarf_filesrc(files, file, NULL, NULL);
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0)
		caller->line = (int)line;
}

static void set_line(struct source_index *index, Dwarf_Die *unit, uint64_t address,
		     struct source_place *place)
{
	Dwarf_Lines *lines;
	size_t count;
	if (!dwarf_hasattr(unit, DW_AT_stmt_list) ||
	    !goes_on(index, dwarf_getsrclines(unit, &lines, &count)))
		return;
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	if (line && dwarf_lineno(line, &place->line) == 0)
		place->file = dwarf_linesrc(line, NULL, NULL);
}

static void reverse(struct source_place *places, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		struct source_place place = places[i];
		places[i] = places[count - 1 - i];
		places[count - 1 - i] = place;
	}
}

size_t source_find(struct source_index *index, Dwarf *dwarf, uint64_t address,
		   struct source_place ret[SOURCE_MAX_PLACES])
{
	Dwarf_Die unit, scope;
	if (!find_unit(index, dwarf, address, &unit))
		return 0;
	bool in_function = find_function(index, &unit, address, &scope);
	size_t count = 1;
	ret[0] = (struct source_place){ in_function ? name_of(&scope) : NULL };
	while (in_function && count < SOURCE_MAX_PLACES && enter(index, &scope, address)) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		set_call_site(&unit, &scope, &ret[count - 1]);
		ret[count++] = (struct source_place){ name_of(&scope) };
	}
	set_line(index, &unit, address, &ret[count - 1]);
	reverse(ret, count);
	return count;
}

struct answer {
	uint64_t address;
	size_t count;
	const struct source_place *places;
};

static int compare_answers(const void *a, const void *b)
{
	const struct answer *left = a, *right = b;
	return COMPARE(left->address, right->address);
}

size_t source_recall(struct source_index *index, Dwarf *dwarf, uint64_t address,
		     struct source_place ret[SOURCE_MAX_PLACES])
{
	struct answer answer = { address };
	const struct answer *const *known = tfind(&answer, &index->answers, compare_answers);
	if (known) {
		memcpy(ret, (*known)->places, (*known)->count * sizeof(*ret));
		return (*known)->count;
	}
	answer.count = source_find(index, dwarf, address, ret);
	answer.places = pool_copy(&index->pool, ret, answer.count * sizeof(*ret));
	const void *kept = answer.places ? pool_copy(&index->pool, &answer, sizeof(answer)) : NULL;
	if (kept)
		tsearch(kept, &index->answers, compare_answers);
	return answer.count;
}

static void leave_to_pool(void *answer)
{
}

void source_index_deinit(struct source_index *index)
{
	clear(&index->units);
	clear(&index->functions);
	tdestroy(index->answers, leave_to_pool);
	pool_deinit(&index->pool);
}
