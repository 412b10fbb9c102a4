#include "libattach/loader/loader.h"

#include <link.h>
#include <string.h>

#include "cpu.h"
#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/core/relocations.h"
#include "libattach/loader/calibrate.h"
#include "libattach/process/constant_reader.h"
#include "libattach/process/maps.h"
#include "libattach/process/tasks.h"

// The lists change as we read them. A clean pass takes a few tries at most, unless they are
// damaged.
#define SETTLE_NS (30 * NS_PER_MS)
#define RECHECK_TRIES 16

static bool read_program(struct loader *loader)
{
	const struct latt_process *process = loader->process;
	const struct reader *reader = &process->reader;
	struct elf_segments *program = &loader->program;
	if (!elf_segments_read(reader, 0, process->program_headers, process->program_header_count,
			       program))
		return false;
	const Elf64_Phdr *own = elf_segment_find(program, PT_PHDR);
	if (own) {
		program->bias = process->program_headers - own->p_vaddr;
		return true;
	}
	return elf_segments_read_at(reader, ALIGN_DOWN(process->program_headers, CPU_PAGE_SIZE),
				    program);
}

static bool read_dynamic_of(const struct reader *reader, const struct elf_segments *segments,
			    struct elf_dynamic *ret)
{
	const Elf64_Phdr *dynamic = elf_segment_find(segments, PT_DYNAMIC);
	return dynamic &&
	       elf_dynamic_read(reader, segments->bias, segments->bias + dynamic->p_vaddr, ret);
}

struct r_debug_search {
	const struct reader *reader;
	uint64_t found;
};

static bool read_r_debug_slot(void *context, const struct relocation *relocation)
{
	struct r_debug_search *search = context;
	if (read_string_equals(search->reader, relocation->name, "_r_debug"))
		search->found = read_word_or_0(search->reader, relocation->slot);
	return !search->found;
}

// A program that names _r_debug has a copy of it. Before glibc 2.35 the loader reaches the symbol
// through a slot, and so keeps only that copy up to date; since then, it uses its own.
static uint64_t find_r_debug(const struct loader *loader)
{
	struct r_debug_search search = { &loader->process->reader };
	relocations_walk(search.reader, &loader->rtld, read_r_debug_slot, &search);
	return search.found ? search.found
			    : elf_symbol_find(search.reader, &loader->rtld, "_r_debug", NULL);
}

static void identify(struct loader *loader)
{
	const struct reader *reader = &loader->process->reader;
	struct glibc_layout *layout = &loader->layout;
	struct elf_segments interpreter;
	uint64_t base = loader->process->loader_base;
	bool has_interpreter = base && elf_segments_read_at(reader, base, &interpreter);
	if (!read_dynamic_of(reader, has_interpreter ? &interpreter : &loader->program,
			     &loader->rtld))
		return;
	layout->rtld_global = elf_symbol_find(reader, &loader->rtld, "_rtld_global", NULL);
	uint64_t musl_debug = elf_symbol_find(reader, &loader->rtld, "_dl_debug_addr", NULL);
	struct elf_dynamic program;
	if (layout->rtld_global) {
		loader->kind = LIBC_GLIBC;
		layout->r_debug = find_r_debug(loader);
	} else if (musl_debug) {
		loader->kind = LIBC_MUSL;
		layout->r_debug = read_word_or_0(reader, musl_debug);
	} else if (has_interpreter && read_dynamic_of(reader, &loader->program, &program)) {
		loader->kind = LIBC_UNKNOWN;
		layout->r_debug = program.debug;
	}
}

static bool collect(void *context, const struct link_entry *entry)
{
	struct loader *loader = context;
	struct library *library = ARRAY_APPEND(loader->libraries, loader->count);
	if (library)
		*library = (struct library){ *entry,
					     process_read_string(loader->process, entry->name) };
	return library;
}

static void forget_libraries(struct loader *loader)
{
	FOR_EACH (library, loader->libraries, loader->count)
		free(library->path);
	free(loader->libraries);
	loader->libraries = NULL;
	loader->count = 0;
}

bool loader_is_unchanged(const struct loader *loader)
{
	return !link_map_is_changing(&loader->process->reader, &loader->layout) &&
	       calibrate_change_count(loader) == loader->change_count;
}

static bool is_linked(const struct loader *loader, const struct link_entry *entry)
{
	const struct reader *reader = &loader->process->reader;
	struct link_entry now;
	return link_entry_read(reader, &loader->layout, entry->address, &now) &&
	       now.bias == entry->bias && now.name == entry->name &&
	       (!now.previous ||
		read_word_or_0(reader, now.previous + offsetof(struct link_map, l_next)) ==
			entry->address);
}

// A name is freed only after its entry is unlinked. So it is true if the entry is linked before and
// after we read it, unless a new library took the same addresses in between.
bool loader_still_has(const struct loader *loader, const struct library *library)
{
	const struct reader *reader = &loader->process->reader;
	if (library == loader->libraries)
		return true;
	for (int tries = 0; tries < RECHECK_TRIES; tries++) {
		uint64_t loads = read_word_or_0(reader, loader->load_count);
		if (!is_linked(loader, &library->entry))
			return false;
		AUTO_FREE char *path = process_read_string(loader->process, library->entry.name);
		if ((library->path && (!path || strcmp(path, library->path) != 0)) ||
		    !is_linked(loader, &library->entry))
			return false;
		if (read_word_or_0(reader, loader->load_count) == loads)
			break;
	}
	return true;
}

static void drop_departed(struct loader *loader)
{
	size_t kept = 0;
	FOR_EACH (library, loader->libraries, loader->count) {
		if (loader_still_has(loader, library))
			loader->libraries[kept++] = *library;
		else
			free(library->path);
	}
	loader->count = kept;
}

// A library can be unloaded, and its name freed, between our reading its entry and its name. It is
// counted out before it is unlinked, so the loader must be at rest before the walk too.
static void walk(struct loader *loader)
{
	const struct reader *reader = &loader->process->reader;
	struct backoff backoff = backoff_start(SETTLE_NS);
	do {
		forget_libraries(loader);
		loader->change_count = calibrate_change_count(loader);
		bool at_rest = !link_map_is_changing(reader, &loader->layout);
		struct page_cache cache;
		process_cache_begin(loader->process, &cache);
		loader->result = link_map_walk(reader, &loader->layout, collect, loader);
		process_cache_end(loader->process);
		loader->settled =
			at_rest && loader->result == WALK_DONE && loader_is_unchanged(loader);
	} while (!loader->settled && loader->result < WALK_TOO_LONG && backoff_pause(&backoff));
	if (!loader->settled)
		drop_departed(loader);
}

// The loader has no name for the program, which is not /proc's `exe` after `ld.so PROGRAM`.
static void complete_program(struct loader *loader)
{
	struct library *program = &loader->libraries[0];
	const char *path = loader->exe;
	if (!loader->process->loader_base && loader->kind != LIBC_STATIC) {
		const struct mapping *mapping = maps_find(loader->process, program->entry.dynamic);
		path = mapping ? mapping->name : NULL;
	}
	// With no glibc layout the headers are sought at the bias, which is 0 for a fixed address.
	if (!program->entry.phdr && loader->process->loader_base) {
		program->entry.phdr = loader->process->program_headers;
		program->entry.phdr_count = (uint16_t)loader->program.count;
	}
	free(program->path);
	program->path = path ? strdup(path) : NULL;
}

struct latt_error *loader_read_libraries(struct loader *loader)
{
	if (loader->layout.r_debug) {
		walk(loader);
	} else {
		forget_libraries(loader);
		loader->settled = true;
		struct link_entry program = { .bias = loader->program.bias,
					      .phdr = loader->process->program_headers,
					      .phdr_count = (uint16_t)loader->program.count };
		if (!collect(loader, &program))
			return error_no_memory();
	}
	if (loader->result == WALK_STOPPED)
		return error_no_memory();
	if (loader->count && !loader->libraries[0].entry.namespace_id)
		complete_program(loader);
	return NULL;
}

// What was calibrated while the program was still loading has holes. It must not go with a list,
// read a moment later, which says that loading is over.
static struct latt_error *calibrate_and_read(struct loader *loader)
{
	calibrate_loader(loader);
	TRY(loader_read_libraries(loader));
	bool has_holes = !loader->layout.tls_slotinfo_list || !loader->layout.r_brk;
	if (!has_holes || !loader->count || !loader->libraries[0].entry.relocated)
		return NULL;
	calibrate_loader(loader);
	return loader_read_libraries(loader);
}

struct latt_error *loader_init(struct loader *loader, struct latt_process *process)
{
	*loader = (struct loader){ .process = process,
				   .symbols = constant_reader_create(&process->reader) };
	if (!loader->symbols)
		return error_no_memory();
	TRY(process_refresh_for_reading(process));
	do
		loader->exe = file_read_link(process->live_directory, "exe");
	while (!loader->exe && errno == ENOENT && !task_has_memory(process, process->live_tid) &&
	       process_follow_live_thread(process));
	if (!read_program(loader) &&
	    !process_image_is_there(process->memory, process->program_headers))
		return process_gone_error(process);
	struct page_cache cache;
	process_cache_begin(process, &cache);
	identify(loader);
	process_cache_end(process);
	return loader->kind == LIBC_GLIBC ? calibrate_and_read(loader)
					  : loader_read_libraries(loader);
}

void loader_deinit(struct loader *loader)
{
	forget_libraries(loader);
	free(loader->exe);
	loader->exe = NULL;
	free(loader->symbols);
	loader->symbols = NULL;
}

const char *loader_describe_obstacle(const struct loader *loader)
{
	static const char *const descriptions[] = {
		[LIBC_STATIC] = "is statically linked, or a Go program, and has no loader",
		[LIBC_MUSL] = "uses musl, and loading needs glibc",
		[LIBC_UNKNOWN] = "uses an unknown C library, and loading needs glibc",
	};
	return descriptions[loader->kind];
}
