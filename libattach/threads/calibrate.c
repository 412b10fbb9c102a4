#include "libattach/threads/calibrate.h"

#include "arch/engine.h"
#include "libattach/core/thread_list.h"
#include "libattach/threads/stripped.h"
#include "proto/macros.h"

// From the list of user stacks: the list of cached ones, their size, and the one in flight.
#define STACK_USER_TO_CACHE_LOCK 48

// glibc describes each field that debuggers need in three words: bits, count, offset.
static uint64_t described_offset(const struct loader *loader, const char *name)
{
	uint32_t words[3];
	uint64_t address = loader_libc_symbol(loader, name, NULL);
	return READ_VALUE(&loader->process->reader, address, &words) ? words[2] : 0;
}

// No descriptor names it. It has always been the last member of _rtld_global; should more follow,
// pthread_create must be seen to use that place.
static uint64_t find_stack_cache_lock(const struct loader *loader, uint64_t user_offset)
{
	uint64_t offset = user_offset + STACK_USER_TO_CACHE_LOCK, size = 0;
	elf_symbol_find(loader->symbols, &loader->rtld, "_rtld_global", &size);
	if (offset + sizeof(uint64_t) != size) {
		uint64_t create = loader_libc_symbol(loader, "pthread_create", &size);
		if (!arch_code_uses_member(&loader->process->reader, create, size, offset))
			return 0;
	}
	return loader->layout.rtld_global + offset;
}

static bool calibrate_by_descriptors(struct loader *loader)
{
	struct glibc_layout *layout = &loader->layout;
	const struct {
		const char *name;
		uint64_t *offset;
	} fields[] = {
		{ "_thread_db_pthread_dtvp", &layout->pthread_dtv },
		{ "_thread_db_pthread_list", &layout->pthread_list },
		{ "_thread_db_pthread_tid", &layout->pthread_tid },
		{ "_thread_db_pthread_cancelhandling", &layout->pthread_cancelhandling },
		{ "_thread_db_pthread_specific", &layout->pthread_specific },
		{ "_thread_db_pthread_report_events", &layout->pthread_report_events },
		{ "_thread_db_pthread_start_routine", &layout->pthread_start_routine },
		{ "_thread_db_pthread_eventbuf", &layout->pthread_eventbuf },
		{ "_thread_db_pthread_nextevent", &layout->pthread_nextevent },
	};
	uint32_t size;
	if (!READ_VALUE(&loader->process->reader,
			loader_libc_symbol(loader, "_thread_db_sizeof_pthread", NULL), &size) ||
	    size > PTHREAD_MAX_SIZE)
		return false;
	// The walkers index a copy with these, and the largest field that they take is `specific`.
	FOR_EACH (field, fields, ARRAY_SIZE(fields)) {
		*field->offset = described_offset(loader, field->name);
		if (*field->offset < sizeof(uint64_t) ||
		    *field->offset + sizeof(((struct thread_entry *)NULL)->key_blocks) > size)
			return false;
	}
	uint64_t used = described_offset(loader, "_thread_db_rtld_global__dl_stack_used");
	uint64_t user = described_offset(loader, "_thread_db_rtld_global__dl_stack_user");
	if (!used || !user)
		return false;
	layout->pthread_size = size;
	layout->stack_used = layout->rtld_global + used;
	layout->stack_user = layout->rtld_global + user;
	layout->stack_cache_lock = find_stack_cache_lock(loader, user);
	return true;
}

static uint64_t first_data_reference(const struct reader *reader, const struct elf_dynamic *library,
				     const char *function)
{
	uint64_t size = 0, reference = 0;
	uint64_t address = elf_symbol_find(reader, library, function, &size);
	arch_find_references(reader, address, size, REFERENCE_DATA, &reference, 1);
	return reference;
}

uint64_t calibrate_key_table(struct modules *modules, const struct library *library)
{
	const struct reader *reader = &modules->loader->process->reader;
	struct elf_dynamic dynamic;
	if (!loader_read_dynamic(modules->loader, library, &dynamic))
		return 0;
	uint64_t table = elf_symbol_find(reader, &dynamic, "__pthread_keys", NULL);
	if (!table)
		modules_find_symbols(modules, library,
				     &(struct wanted_symbol){ "__pthread_keys", &table }, 1);
	if (table)
		return table;
	table = first_data_reference(reader, &dynamic, "pthread_key_create");
	return table == first_data_reference(reader, &dynamic, "pthread_key_delete") ? table : 0;
}

enum thread_source calibrate_threads(struct modules *modules)
{
	struct loader *loader = modules->loader;
	struct glibc_layout *layout = &loader->layout;
	const struct reader *reader = &loader->process->reader;
	if (loader->kind != LIBC_GLIBC || !loader->libc.symbols)
		return THREADS_NONE;
	const struct wanted_symbol symbols[] = {
		{ "__pthread_keys", &layout->keys },
		{ "__nptl_nthreads", &layout->thread_count },
		{ "__nptl_create_event", &layout->create_event },
		{ "__nptl_death_event", &layout->death_event },
		{ "__nptl_threads_events", &layout->event_mask },
		{ "__nptl_last_event", &layout->last_event },
		// These moved into _rtld_global in glibc 2.33.
		{ "stack_used", &layout->stack_used },
		{ "__stack_user", &layout->stack_user },
		{ "stack_cache_lock", &layout->stack_cache_lock },
	};
	if (loader_libc_symbol(loader, "pthread_create", NULL)) {
		FOR_EACH (symbol, symbols, ARRAY_SIZE(symbols))
			*symbol->address = loader_libc_symbol(loader, symbol->name, NULL);
		return calibrate_by_descriptors(loader) ? THREADS_BY_THREAD_DB : THREADS_NONE;
	}

	arch_old_pthread_layout(layout);
	const struct library *libpthread = loader_library_named(loader, "libpthread.so.0");
	struct elf_dynamic dynamic;
	if (!libpthread || !loader_read_dynamic(loader, libpthread, &dynamic))
		return THREADS_ONLY_MAIN;
	modules_find_symbols(modules, libpthread, symbols, ARRAY_SIZE(symbols));
	if (!layout->keys)
		layout->keys = calibrate_key_table(modules, libpthread);
	stripped_complete_layout(reader, &libpthread->entry, &dynamic, layout);
	return THREADS_BY_TABLE;
}

bool calibrate_found_thread_hooks(const struct glibc_layout *layout)
{
	return layout->pthread_size && layout->stack_used && layout->stack_user &&
	       layout->stack_cache_lock && layout->thread_count && layout->keys &&
	       layout->create_event && layout->death_event && layout->event_mask &&
	       layout->last_event;
}
