// What an address is: its symbol, its mapping, whose stack, whose thread-local variable.
#include "libattach/print/printing.h"
#include "libattach/process/maps.h"
#include "libattach/symbols/readable.h"
#include "proto/macros.h"

// `address` is as the symbol's is.
static const char *spell(struct printing *printing, const struct symbol *symbol, uint64_t address)
{
	const char *name = symbol ? readable_name(printing->pool, symbol->name) : NULL;
	if (!name || address == symbol->address)
		return name;
	return printing_format(printing, "%s+%lu", name, address - symbol->address);
}

const char *place_symbol(struct printing *printing, uint64_t address)
{
	struct module *module = modules_at(&printing->modules, address);
	return module ? spell(printing, module_symbol_at(module, address),
			      address - module->library->entry.bias)
		      : NULL;
}

static void set_library(struct printing *printing, const struct library *library,
			struct latt_place *place)
{
	place->library = pool_copy_text(printing->pool, library->path);
	place->namespace_id = library->entry.namespace_id;
}

static void describe_in_block(struct printing *printing, const struct latt_tls_module *tls,
			      uint64_t offset, struct latt_place *place)
{
	FOR_EACH (library, printing->loader.libraries, tls->library ? printing->loader.count : 0) {
		if (library->entry.bias != tls->library->bias || library->entry.proxy)
			continue;
		set_library(printing, library, place);
		struct module *module = modules_of(&printing->modules, library);
		const struct symbol_table *table = module ? module_symbols(module) : NULL;
		for (size_t i = 0; table && i < table->count; i++) {
			const struct symbol *symbol = &table->symbols[i];
			if (symbol->type == STT_TLS && offset - symbol->address < symbol->size &&
			    (!place->symbol || symbol->binding != STB_LOCAL))
				place->symbol = spell(printing, symbol, offset);
		}
	}
}

static void find_block(struct printing *printing, const struct latt_thread *thread,
		       uint64_t address, struct latt_place *place)
{
	const struct latt_snapshot *snapshot = printing->snapshot;
	FOR_EACH (block, thread->tls, thread->tls_count) {
		uint64_t offset = address - block->value;
		FOR_EACH (module, snapshot->tls_modules,
			  offset <= UINT32_MAX ? snapshot->tls_module_count : 0) {
			if ((*module)->id != block->id || offset >= (uint64_t)(*module)->size)
				continue;
			place->tls_of = thread->tid;
			describe_in_block(printing, *module, offset, place);
		}
	}
}

static struct latt_error *find_thread(struct printing *printing, uint64_t address,
				      struct latt_place *place)
{
	TRY(printing_read_threads(printing));
	const struct latt_snapshot *snapshot = printing->snapshot;
	FOR_EACH (thread, snapshot->threads, snapshot->thread_count) {
		find_block(printing, *thread, address, place);
		if (address >= (*thread)->stack_low && address < (*thread)->stack_high)
			place->stack_of = (*thread)->tid;
	}
	// glibc keeps a thread's static TLS at the top of its stack.
	if (place->tls_of != LATT_UNKNOWN)
		place->stack_of = LATT_UNKNOWN;
	else if (place->stack_of == LATT_UNKNOWN)
		FOR_EACH (gap, snapshot->incomplete, snapshot->incomplete_count)
			printing_note_gap(printing, (*gap)->part, "%s", (*gap)->reason);
	return NULL;
}

struct latt_error *place_describe(struct printing *printing, uint64_t address,
				  const struct latt_place **ret)
{
	struct latt_process *process = printing->loader.process;
	struct latt_place place = { .symbol = place_symbol(printing, address),
				    .namespace_id = LATT_UNKNOWN,
				    .stack_of = LATT_UNKNOWN,
				    .tls_of = LATT_UNKNOWN };
	if (!maps_get(process))
		return process_gone_error(process);
	const struct mapping *mapping = maps_find(process, address);
	if (mapping) {
		char byte;
		place.start = mapping->start;
		place.end = mapping->end;
		place.name = *mapping->name ? pool_copy_text(printing->pool, mapping->name) : NULL;
		place.rights = printing_format(
			printing, "%c%c%c",
			READ_VALUE(&process->reader, address, &byte) ? 'r' : '-',
			mapping->writable ? 'w' : '-', mapping->executable ? 'x' : '-');
	}
	const struct library *library = loader_library_at(&printing->loader, address);
	if (library)
		set_library(printing, library, &place);
	else if (mapping)
		TRY(find_thread(printing, address, &place));
	*ret = pool_copy(printing->pool, &place, sizeof(place));
	return NULL;
}
