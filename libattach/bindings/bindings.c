// latt_bindings(): what each slot of a library holds, beside what the loader would put there.
#include <string.h>

#include "arch/engine.h"
#include "libattach/base/scope.h"
#include "libattach/bindings/listing.h"
#include "libattach/bindings/scope.h"
#include "libattach/core/relocations.h"
#include "libattach/process/constant_reader.h"
#include "libattach/symbols/readable.h"
#include "libattach/visit/presence.h"
#include "proto/macros.h"

#define MAX_HIDDEN 16

struct result {
	struct latt_bindings visible; // First, so that we can find the rest.
	struct pool pool;
};

struct study {
	struct listing listing;
	struct reader *reader; // It keeps the pages that it has read.
	struct presence presence;
	const char **paths; // Of the loader's libraries, in the pool.
	struct latt_bindings *found;

	// The library in hand.
	const struct library *library;
	struct elf_dynamic dynamic;
	struct scope scope;
	size_t count;
	const struct latt_binding **bindings;
};

struct definition {
	const struct library *library; // NULL if there is none.
	Elf64_Sym symbol;
};

// One relocation, and what is known of it so far.
struct import {
	const struct relocation *relocation;
	enum slot_use use;
	uint64_t value;
	struct definition definition;
	struct latt_binding *view;
};

static const char *path_of(const struct study *study, const struct library *library)
{
	return library ? study->paths[library - study->listing.loader.libraries] : NULL;
}

static const char *copy_string(struct study *study, uint64_t address)
{
	long length = address ? read_string(study->reader, address, (char[1]){ 0 }, 1) : -1;
	char *text = length < 0 ? NULL : POOL_ARRAY(study->listing.pool, char, (size_t)length + 1);
	if (text)
		read_string(study->reader, address, text, (size_t)length + 1);
	return text;
}

static uint64_t address_of(const struct definition *definition)
{
	return definition->symbol.st_value +
	       (definition->symbol.st_shndx == SHN_ABS ? 0 : definition->library->entry.bias);
}

static bool is_indirect(const struct definition *definition)
{
	return definition->library && ELF64_ST_TYPE(definition->symbol.st_info) == STT_GNU_IFUNC;
}

static struct definition look_in(const struct study *study, const struct provider *provider,
				 const struct import *import)
{
	struct elf_symbol found;
	bool skips_stubs = import->use != SLOT_ADDRESS;
	if (!relocations_find_definition(study->reader, &provider->dynamic, import->view->symbol,
					 import->view->version, skips_stubs, &found))
		return (struct definition){ 0 };
	return (struct definition){ provider->library, found.entry };
}

// The first definition wins, and hides the others. A copy is not its own source.
static void look_up(struct study *study, struct import *import)
{
	const char *hidden[MAX_HIDDEN];
	size_t count = 0;
	const Elf64_Sym *own = &import->relocation->symbol.entry;
	bool is_private = own->st_shndx != SHN_UNDEF && (ELF64_ST_BIND(own->st_info) == STB_LOCAL ||
							 ELF64_ST_VISIBILITY(own->st_other));
	if (is_private && import->use != SLOT_COPY) {
		import->definition = (struct definition){ study->library, *own };
		return;
	}
	FOR_EACH (provider, study->scope.providers, study->scope.count) {
		if (import->use == SLOT_COPY && provider->library == study->library)
			continue;
		struct definition found = look_in(study, provider, import);
		if (!import->definition.library)
			import->definition = found;
		else if (found.library && count < MAX_HIDDEN)
			hidden[count++] = path_of(study, found.library);
	}
	import->view->hidden_count = count;
	import->view->hidden =
		count ? pool_copy(study->listing.pool, hidden, count * sizeof(*hidden)) : NULL;
}

static const struct library *library_at(struct study *study, const struct library *likely,
					uint64_t address)
{
	if (likely && elf_span_holds(likely->start, likely->end, likely->gap, address))
		return likely;
	return loader_library_at(&study->listing.loader, address);
}

// An indirect function chooses among its library's variants, and glibc's also in the vDSO.
static bool leads_to(struct study *study, const struct definition *definition, uint64_t address)
{
	if (!is_indirect(definition))
		return definition->library && address_of(definition) == address;
	struct loader *loader = &study->listing.loader;
	const struct library *holder = library_at(study, definition->library, address);
	return holder &&
	       (holder == library_at(study, definition->library, address_of(definition)) ||
		holder == loader_library_at(loader, loader->process->vdso));
}

// A library that came later can be earlier in the scope, and a unique symbol can be outside it.
static bool adopt_holder(struct study *study, struct import *import, uint64_t address)
{
	struct provider holder = { loader_library_at(&study->listing.loader, address) };
	if (!holder.library ||
	    !loader_read_dynamic(&study->listing.loader, holder.library, &holder.dynamic))
		return false;
	struct definition found = look_in(study, &holder, import);
	if (!leads_to(study, &found, address))
		return false;
	import->definition = found;
	struct latt_binding *view = import->view;
	while (view->hidden_count) {
		view->hidden_count--;
		if (*view->hidden++ == path_of(study, holder.library))
			break;
	}
	return true;
}

// With `ld -z mark-plt` a call's slot has one, which says where its PLT entry is and is not added.
static uint64_t addend_of(const struct import *import)
{
	return import->use == SLOT_CALL ? 0 : (uint64_t)import->relocation->addend;
}

static const char *judge_address(struct study *study, struct import *import)
{
	uint64_t address = import->value - addend_of(import);
	const struct library *holder = library_at(study, import->definition.library, address);
	if (import->relocation->in_plt && holder == study->library &&
	    arch_is_lazy_stub(study->reader, address))
		return "lazy";
	if (leads_to(study, &import->definition, address) || adopt_holder(study, import, address))
		return "bound";
	if (!address && ELF64_ST_BIND(import->relocation->symbol.entry.st_info) == STB_WEAK) {
		import->definition = (struct definition){ 0 };
		import->view->hidden_count = 0;
		return "unresolved";
	}
	return holder && holder == study->presence.agent ? "wrapped" : "changed";
}

static void describe_address(struct study *study, struct import *import)
{
	struct latt_binding *view = import->view;
	view->state = import->use == SLOT_COPY ? "copied" : judge_address(study, import);
	if (strcmp(view->state, "lazy") == 0 || strcmp(view->state, "unresolved") == 0)
		return;
	const struct definition *definition = &import->definition;
	if (import->use != SLOT_COPY)
		view->address = import->value;
	else if (definition->library)
		view->address = address_of(definition);
	uint64_t base = view->address - addend_of(import);
	bool is_changed = strcmp(view->state, "changed") == 0;
	view->library = path_of(
		study, library_at(study, definition->library, is_changed ? view->address : base));
	if (is_changed || (is_indirect(definition) && strcmp(view->state, "bound") == 0))
		view->target = readable_name(
			study->listing.pool,
			modules_function_name(&study->listing.modules, view->address));
}

static void describe_tls(struct study *study, struct import *import)
{
	const struct loader *loader = &study->listing.loader;
	FOR_EACH (library, loader->libraries, loader->count) {
		const struct link_entry *entry = &library->entry;
		uint64_t block = cpu_static_tls_block(0, entry->tls_static_offset);
		bool holds = import->use == SLOT_TLS_MODULE
				     ? entry->tls_module && entry->tls_module == import->value
				     : import->use == SLOT_TLS_OFFSET && entry->tls_static_offset &&
					       import->value - block < entry->tls_size;
		if (holds)
			import->definition.library = library;
	}
	import->view->state = import->definition.library ? "bound" : "unresolved";
	import->view->library = path_of(study, import->definition.library);
}

static const char *kind_of(const struct import *import)
{
	int type = ELF64_ST_TYPE(import->definition.library
					 ? import->definition.symbol.st_info
					 : import->relocation->symbol.entry.st_info);
	if (import->use >= SLOT_TLS_MODULE)
		return "tls";
	if (type == STT_FUNC || type == STT_GNU_IFUNC || import->use == SLOT_CALL)
		return "function";
	return type == STT_NOTYPE ? NULL : "data";
}

static bool add_binding(void *context, const struct relocation *relocation)
{
	struct study *study = context;
	struct pool *pool = study->listing.pool;
	struct import import = { relocation };
	const char *type = arch_relocation_name(relocation->type, &import.use);
	if (!type)
		return true;
	const char *symbol = copy_string(study, relocation->name);
	if (!symbol || (import.use != SLOT_COPY &&
			!READ_VALUE(study->reader, relocation->slot, &import.value)))
		return false;
	struct latt_binding *view = import.view =
		POOL_APPEND(pool, study->bindings, study->count, struct latt_binding);
	if (!view)
		return false;
	view->symbol = symbol;
	view->name = readable_name(pool, view->symbol);
	view->version = copy_string(study, relocations_version_name(study->reader, &study->dynamic,
								    &relocation->symbol));
	view->relocation = type;
	view->slot = relocation->slot;
	look_up(study, &import);
	if (import.use >= SLOT_TLS_MODULE)
		describe_tls(study, &import);
	else
		describe_address(study, &import);
	view->kind = kind_of(&import);
	view->defined_in = path_of(study, import.definition.library);
	return !pool->failed;
}

static int compare_bindings(const void *a, const void *b)
{
	const struct latt_binding *first = *(const struct latt_binding *const *)a;
	const struct latt_binding *second = *(const struct latt_binding *const *)b;
	int order = strcmp(first->name, second->name);
	return order ? order : COMPARE(first->slot, second->slot);
}

static void read_bindings(struct study *study)
{
	struct listing *listing = &study->listing;
	const struct library *library = study->library;
	if (listing->loader.kind == LIBC_STATIC)
		listing_note_gap(listing, library, "it is statically linked, and imports nothing");
	else if (listing->loader.layout.link_map_phdr && !library->entry.relocated)
		listing_note_gap(listing, library, "the loader has not relocated it yet");
	else if (!scope_read(&listing->loader, library, &study->scope))
		listing->pool->failed = true;
	else if (!loader_read_dynamic(&listing->loader, library, &study->dynamic) ||
		 relocations_walk(study->reader, &study->dynamic, add_binding, study))
		listing_note_gap(listing, library,
				 "its relocations are damaged, so some are missing");
	if (study->scope.is_guess && study->count)
		listing_note_gap(listing, library,
				 "the loader's order of search is unknown, so load order is taken");
}

static void add_importer(void *context, const struct library *library)
{
	struct study *study = context;
	struct pool *pool = study->listing.pool;
	study->library = library;
	study->bindings = POOL_EMPTY_LIST(pool);
	study->count = 0;
	read_bindings(study);
	if (study->count && !pool->failed)
		qsort(study->bindings, study->count, sizeof(void *), compare_bindings);
	struct latt_importer *importer = POOL_APPEND(
		pool, study->found->libraries, study->found->library_count, struct latt_importer);
	if (importer)
		*importer = (struct latt_importer){ path_of(study, library),
						    library->entry.namespace_id, study->count,
						    study->bindings };
	free(study->scope.providers);
	study->scope = (struct scope){ 0 };
}

static struct latt_error *run(struct study *study, struct latt_process *process, const char *name,
			      struct result *result)
{
	struct listing *listing = &study->listing;
	TRY(listing_init(listing, process, &result->pool));
	const struct loader *loader = &listing->loader;
	study->reader = constant_reader_create_large(&process->reader);
	study->paths = POOL_ARRAY(&result->pool, const char *, loader->count);
	if (!study->reader || result->pool.failed)
		return error_no_memory();
	for (size_t i = 0; i < loader->count; i++)
		study->paths[i] = pool_copy_text(&result->pool, loader->libraries[i].path);
	// With a newer agent than we know, its slots are merely changed ones.
	latt_error_destroy(presence_read(loader, &study->presence));
	result->visible.libraries = POOL_EMPTY_LIST(&result->pool);
	if (name)
		TRY(listing_visit(listing, name, add_importer, study));
	else if (loader->count)
		add_importer(study, loader->libraries);
	else
		listing_note_gap(listing, NULL, "the loader has listed nothing yet");
	struct latt_bindings *visible = &result->visible;
	return listing_finish(listing, &visible->incomplete_count, &visible->incomplete);
}

struct latt_error *latt_bindings(struct latt_process *process, const char *library,
				 struct latt_bindings **ret)
{
	struct result *result = calloc(1, sizeof(*result));
	if (!result)
		return error_no_memory();
	struct study study = { .found = &result->visible };
	struct latt_error *error = run(&study, process, library, result);
	free(study.reader);
	listing_deinit(&study.listing);
	if (error)
		latt_bindings_destroy(&result->visible);
	else
		*ret = &result->visible;
	return error;
}

void latt_bindings_destroy(struct latt_bindings *bindings)
{
	if (!bindings)
		return;
	pool_deinit(&((struct result *)bindings)->pool);
	free(bindings);
}
