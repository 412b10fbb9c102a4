#include "libattach/print/names.h"

#include <stdlib.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/print/near.h"
#include "libattach/print/symbol_names.h"
#include "libattach/symbols/readable.h"
#include "proto/macros.h"

#define MAX_CHOICES_SHOWN 12

// Of several things with one name, those that come first here hide the rest.
enum rank {
	RANK_PROGRAM_GLOBAL,
	RANK_PROGRAM_STATIC,
	RANK_LIBRARY_GLOBAL,
	RANK_LIBRARY_STATIC,
	RANK_OLD_VERSION,
	RANK_PROGRAM_FUNCTION_STATIC,
	RANK_LIBRARY_FUNCTION_STATIC,
	RANK_TOOL,
	RANK_TOOL_FUNCTION_STATIC,
	RANK_NONE,
};

struct choice {
	struct module *module;
	const struct symbol *symbol;
};

struct lookup {
	struct printing *printing;
	const char *name;
	struct name_scope scope;
	enum rank rank;
	size_t count;
	struct choice *choices;
};

static bool is_program(const struct module *module)
{
	return module->library == module->modules->loader->libraries;
}

static bool is_in_named_function(const struct lookup *lookup, struct choice choice)
{
	const char *colon = strchr(lookup->name, ':');
	if (!colon)
		return true;
	const char *function =
		names_describe(lookup->printing, choice.module, choice.symbol).function;
	size_t length = (size_t)(colon - lookup->name);
	return function && strlen(function) == length &&
	       memcmp(function, lookup->name, length) == 0;
}

static enum rank rank_of(const struct lookup *lookup, struct choice choice)
{
	const struct symbol *symbol = choice.symbol;
	bool is_local = symbol->binding == STB_LOCAL, in_program = is_program(choice.module);
	if (symbol_is_called(symbol->name, lookup->name)) {
		if (in_program)
			return is_local ? RANK_PROGRAM_STATIC : RANK_PROGRAM_GLOBAL;
		if (printing_is_ours(lookup->printing, choice.module->library))
			return RANK_TOOL;
		return symbol->old_version ? RANK_OLD_VERSION
		       : is_local	   ? RANK_LIBRARY_STATIC
					   : RANK_LIBRARY_GLOBAL;
	}
	if (symbol->type == STT_FUNC || !symbol_is_function_static(symbol->name, lookup->name) ||
	    !is_in_named_function(lookup, choice))
		return RANK_NONE;
	if (printing_is_ours(lookup->printing, choice.module->library))
		return RANK_TOOL_FUNCTION_STATIC;
	return in_program ? RANK_PROGRAM_FUNCTION_STATIC : RANK_LIBRARY_FUNCTION_STATIC;
}

static const char *file_of(struct printing *printing, struct choice choice)
{
	const char *file = names_describe(printing, choice.module, choice.symbol).file;
	return file ? file : choice.symbol->file;
}

static void consider(struct lookup *lookup, struct choice choice)
{
	enum rank rank = rank_of(lookup, choice);
	if (rank == RANK_NONE || rank > lookup->rank ||
	    (lookup->scope.file &&
	     !path_ends_with(file_of(lookup->printing, choice), lookup->scope.file)))
		return;
	// A function's cold half has the same name.
	if (strstr(choice.symbol->name, ".cold") && strcmp(choice.symbol->name, lookup->name) != 0)
		return;
	if (rank < lookup->rank)
		lookup->count = 0;
	lookup->rank = rank;
	FOR_EACH (other, lookup->choices, lookup->count)
		if (other->module == choice.module &&
		    other->symbol->address == choice.symbol->address)
			return;
	struct choice *added = ARRAY_APPEND(lookup->choices, lookup->count);
	if (added)
		*added = choice;
	else
		lookup->printing->pool->failed = true;
}

// Returns false if time ran out, so that a choice may be missing.
static bool gather(struct lookup *lookup)
{
	struct printing *printing = lookup->printing;
	FOR_EACH (library, printing->loader.libraries, printing->loader.count) {
		if (lookup->rank <= RANK_PROGRAM_STATIC)
			break;
		if (printing_is_late(printing))
			return false;
		struct module *module = name_scope_module(printing, &lookup->scope, library);
		const struct symbol_table *table = module ? module_symbols(module) : NULL;
		for (size_t i = 0; table && i < table->count; i++)
			consider(lookup, (struct choice){ module, &table->symbols[i] });
	}
	return true;
}

static bool share_file_name(const struct library *a, const struct library *b)
{
	return a != b && a->entry.namespace_id == b->entry.namespace_id &&
	       strcmp(library_short_name(a), library_short_name(b)) == 0;
}

// An expression for just that one.
static const char *spell_choice(const struct lookup *lookup, const struct choice *choice)
{
	struct printing *printing = lookup->printing;
	const struct library *library = choice->module->library;
	bool by_namespace = false, by_library = false, by_path = false, within = false;
	bool by_symbol = false, by_directory = !choice->symbol->file;
	const char *file = file_of(printing, *choice), *shown = READABLE(choice->symbol->name);
	FOR_EACH (other, lookup->choices, lookup->count) {
		const struct library *its = other->module->library;
		by_namespace |= its->entry.namespace_id != library->entry.namespace_id;
		by_library |=
			its != library && its->entry.namespace_id == library->entry.namespace_id;
		by_path |= share_file_name(its, library);
		within |= its == library && other != choice;
		by_directory |=
			its == library && other != choice &&
			path_ends_with(file, other->symbol->file ? other->symbol->file : "");
		by_symbol |=
			its == library && strcmp(other->symbol->name, choice->symbol->name) != 0;
	}
	const char *text = "";
	if (by_namespace)
		text = printing_format(printing, "[[%ld]]::", library->entry.namespace_id);
	if (by_library)
		text = printing_format(printing, "%s'%s'::", text,
				       by_path && library->path ? library->path
								: library_short_name(library));
	if (within && file && !by_symbol)
		text = printing_format(printing, "%s'%s'::", text,
				       by_directory ? file : choice->symbol->file);
	const char *function = names_describe(printing, choice->module, choice->symbol).function;
	if (function && lookup->rank >= RANK_PROGRAM_FUNCTION_STATIC && !strchr(lookup->name, ':'))
		return printing_format(printing, "%s%s::%s", text, function, lookup->name);
	if (by_symbol)
		return printing_format(printing, "%s'%s'", text,
				       strcmp(shown, lookup->name) ? shown : choice->symbol->name);
	if (within && !file)
		return printing_format(printing, "the one at %#lx",
				       module_symbol_address(choice->module, choice->symbol));
	return printing_format(printing, "%s%s", text, lookup->name);
}

static struct latt_error *refuse_ambiguous(const struct lookup *lookup)
{
	const char *list = "";
	FOR_EACH (choice, lookup->choices, LESSER(lookup->count, MAX_CHOICES_SHOWN))
		list = printing_format(lookup->printing, "%s%s%s", list, *list ? ", " : "",
				       spell_choice(lookup, choice));
	return error_create(LATT_ERROR_NOT_FOUND,
			    "'%s' is ambiguous, as %zu have that name; say "
			    "which: %s%s",
			    lookup->name, lookup->count, list,
			    lookup->count > MAX_CHOICES_SHOWN ? ", ..." : "");
}

static struct latt_error *find_without_symbol(const struct lookup *lookup, struct variable *ret)
{
	struct printing *printing = lookup->printing;
	struct near near = { printing, lookup->name };
	FOR_EACH (library, printing->loader.libraries, printing->loader.count) {
		struct module *module = name_scope_module(printing, &lookup->scope, library);
		const struct symbol_table *table = module ? module_symbols(module) : NULL;
		char buffer[SPELLING_SIZE];
		for (size_t i = 0; table && i < table->count; i++)
			near_offer(&near, symbol_spelling(table->symbols[i].name, buffer));
		if (printing_is_late(printing))
			break;
	}
	TRY(names_find_in_dwarf(printing, &lookup->scope, &near, ret));
	if (ret->library)
		return NULL;
	const char *place = lookup->scope.file ? lookup->scope.file : lookup->scope.library;
	bool is_elsewhere = near.count && strcmp(near.best->name, lookup->name) == 0;
	return error_create(LATT_ERROR_NOT_FOUND, "no variable or function is called '%s'%s%s; %s",
			    lookup->name, place ? " in " : "", place ? place : "",
			    is_elsewhere ? "try it without the file"
					 : near_advice(&near,
						       "local variables are not read, and a "
						       "stripped file names only what it exports"));
}

// The program has its own copy of a library's variable that it uses, but perhaps not its type.
static const struct type *type_of_original(struct printing *printing, struct choice copy)
{
	struct elf_dynamic dynamic;
	FOR_EACH (library, printing->loader.libraries + 1, printing->loader.count - 1) {
		uint64_t size = 0;
		if (library->entry.namespace_id ||
		    !loader_read_dynamic(&printing->loader, library, &dynamic))
			continue;
		struct symbol original = *copy.symbol;
		original.address =
			elf_symbol_find(printing->loader.symbols, &dynamic, original.name, &size);
		struct module *module = original.address && size == original.size
						? modules_of(&printing->modules, library)
						: NULL;
		if (module)
			return names_describe(printing, module, &original).type;
	}
	return NULL;
}

static const struct type *type_of_choice(struct printing *printing, struct choice choice)
{
	const struct symbol *symbol = choice.symbol;
	if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)
		return type_builtin(symbol->type == STT_FUNC ? "<function>"
							     : "<indirect function's resolver>");
	const struct type *type = names_describe(printing, choice.module, symbol).type;
	if (!type && is_program(choice.module) && symbol->binding != STB_LOCAL)
		type = type_of_original(printing, choice);
	const struct type *bare = type ? type_complete(printing, type) : NULL;
	if (bare && bare->kind == TYPE_ARRAY && bare->count == UNBOUNDED) {
		uint64_t size = type_complete(printing, bare->target)->size;
		return size ? type_array_of(printing, bare->target, symbol->size / size) : type;
	}
	// Only damage makes a variable larger than its symbol.
	if (bare && bare->kind != TYPE_DAMAGED && bare->kind != TYPE_VOID &&
	    (bare->size <= symbol->size || !symbol->size))
		return type;
	if (bare)
		dies_note_damage(printing, choice.module);
	return type_create(printing, (struct type){ TYPE_UNKNOWN, "<no type>", symbol->size });
}

static void note_if_superseded(struct printing *printing, struct choice choice)
{
	const struct loader *loader = &printing->loader;
	if (!is_program(choice.module) && !choice.module->library->entry.namespace_id &&
	    choice.symbol->type == STT_OBJECT && choice.symbol->binding != STB_LOCAL &&
	    link_entry_symbol(loader->symbols, &loader->libraries->entry, choice.symbol->name))
		printing_note_gap(printing, "value",
				  "the program exports a copy of its own, which is "
				  "usually the one in use; leave out the library");
}

static struct latt_error *choose(struct lookup *lookup, struct variable *ret)
{
	struct printing *printing = lookup->printing;
	bool is_errno = strcmp(lookup->name, "errno") == 0;
	if (is_errno && lookup->scope.namespace_id == ANY_NAMESPACE)
		lookup->scope.namespace_id = 0;
	if (!gather(lookup))
		return error_create(LATT_ERROR_TIMEOUT,
				    "time ran out in the search for '%s'; name "
				    "its library, or give a longer --timeout",
				    lookup->name);
	if (!lookup->count && is_errno)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "errno is unavailable; only glibc has a symbol for it");
	if (!lookup->count)
		return find_without_symbol(lookup, ret);
	if (lookup->count > 1)
		return refuse_ambiguous(lookup);
	struct choice choice = *lookup->choices;
	bool is_tls = choice.symbol->type == STT_TLS;
	note_if_superseded(printing, choice);
	*ret = (struct variable){ choice.module->library,
				  is_errno && is_tls ? type_builtin("int")
						     : type_of_choice(printing, choice),
				  is_tls ? VARIABLE_THREAD_LOCAL : VARIABLE_IN_MEMORY,
				  module_symbol_address(choice.module, choice.symbol),
				  is_errno && is_tls };
	return NULL;
}

struct latt_error *names_find_variable(struct printing *printing, const struct name *name,
				       struct variable *ret)
{
	struct lookup lookup = { printing, name->text, .rank = RANK_NONE };
	TRY(name_scope_read(printing, name, &lookup.scope));
	*ret = (struct variable){ 0 };
	struct latt_error *error = choose(&lookup, ret);
	free(lookup.choices);
	return error;
}

bool names_has_symbol(struct printing *printing, const struct name *name)
{
	struct lookup lookup = { printing, name->text, .rank = RANK_NONE };
	struct latt_error *error = name_scope_read(printing, name, &lookup.scope);
	if (!error)
		gather(&lookup);
	latt_error_destroy(error);
	free(lookup.choices);
	return lookup.rank < RANK_LIBRARY_STATIC;
}
