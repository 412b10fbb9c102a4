// TLS modules, and each thread's blocks of them.
#include <stdlib.h>
#include <string.h>

#include "libattach/core/tls.h"
#include "libattach/inspect/inspection.h"
#include "libattach/process/read_ahead.h"
#include "proto/macros.h"

struct tls_walk {
	struct inspection *inspection;
	size_t count;
	struct tls_module *modules;
	uint64_t max_dynamic_id; // 0 if all are static, so that no DTV is needed.
	struct dtv_entry *dtv;
	struct latt_thread_value *blocks;
	size_t unreadable; // Threads.
};

// A damaged link map can hold any id, and we size a buffer by it.
static bool has_module(const struct library *library)
{
	return library->entry.tls_module && library->entry.tls_module <= MAX_LIBRARIES;
}

static int compare_ids(const void *left, const void *right)
{
	int64_t a = (*(const struct latt_tls_module *const *)left)->id;
	int64_t b = (*(const struct latt_tls_module *const *)right)->id;
	return COMPARE(a, b);
}

static void list_modules(struct tls_walk *walk)
{
	struct inspection *inspection = walk->inspection;
	const struct loader *loader = &inspection->loader;
	size_t count = 0;
	FOR_EACH (library, loader->libraries, loader->count)
		count += has_module(library);
	struct latt_tls_module *views = POOL_ARRAY(inspection->pool, struct latt_tls_module, count);
	const struct latt_tls_module **list =
		POOL_ARRAY(inspection->pool, const struct latt_tls_module *, count);
	walk->modules = POOL_ARRAY(inspection->pool, struct tls_module, count);
	if (!views || !list || !walk->modules)
		return;
	FOR_EACH (library, loader->libraries, loader->count) {
		const struct link_entry *entry = &library->entry;
		if (!has_module(library))
			continue;
		*views = (struct latt_tls_module){ .id = (int64_t)entry->tls_module,
						   .size = (int64_t)entry->tls_size,
						   .namespace_id = entry->namespace_id,
						   .library =
							   inspection_library(inspection, library),
						   .is_static = entry->tls_static_offset != 0 };
		list[walk->count] = views++;
		walk->modules[walk->count++] =
			(struct tls_module){ entry->tls_module, entry->address,
					     entry->tls_static_offset };
		if (!entry->tls_static_offset)
			walk->max_dynamic_id = GREATER(walk->max_dynamic_id, entry->tls_module);
	}
	qsort(list, count, sizeof(const struct latt_tls_module *), compare_ids);
	inspection->snapshot->tls_modules = list;
	inspection->snapshot->tls_module_count = count;
}

static bool read_blocks(const struct tls_walk *walk, const struct thread_entry *thread,
			struct latt_thread *view)
{
	const struct reader *reader = &walk->inspection->loader.process->reader;
	if (walk->max_dynamic_id && !tls_read_dtv(reader, thread, walk->max_dynamic_id, walk->dtv))
		return false;
	size_t count = 0;
	FOR_EACH (module, walk->modules, walk->count) {
		uint64_t block = tls_block(thread, walk->dtv, module);
		if (block)
			walk->blocks[count++] =
				(struct latt_thread_value){ (int64_t)module->id, block };
	}
	view->tls = pool_copy(walk->inspection->pool, walk->blocks, count * sizeof(*walk->blocks));
	view->tls_count = count;
	return true;
}

static void foresee_thread(void *context, size_t index, struct span *ret)
{
	const struct tls_walk *walk = context;
	uint64_t dtv = walk->inspection->threads.threads[index].entry.dtv;
	if (dtv && walk->max_dynamic_id)
		*ret = (struct span){ dtv - sizeof(*walk->dtv),
				      (walk->max_dynamic_id + 2) * sizeof(*walk->dtv) };
}

static void visit_thread(void *context, size_t index)
{
	struct tls_walk *walk = context;
	const struct thread_entry *thread = &walk->inspection->threads.threads[index].entry;
	walk->unreadable += thread->pthread && !walk->inspection->pool->failed &&
			    !read_blocks(walk, thread, &walk->inspection->thread_views[index]);
}

static void add_to_threads(struct tls_walk *walk)
{
	struct inspection *inspection = walk->inspection;
	const struct loader *loader = &inspection->loader;
	struct page_cache cache;
	process_cache_begin(loader->process, &cache);
	bool has_generations = !walk->max_dynamic_id ||
			       tls_read_generations(&loader->process->reader, &loader->layout,
						    walk->modules, walk->count);
	process_cache_end(loader->process);
	if (!has_generations) {
		inspection_note_gap(
			inspection, "tls",
			"the threads' blocks are unknown: the loader's table of modules "
			"is unreadable");
		return;
	}
	walk->dtv = POOL_ARRAY(inspection->pool, struct dtv_entry, walk->max_dynamic_id + 2);
	walk->blocks = POOL_ARRAY(inspection->pool, struct latt_thread_value, walk->count);
	read_ahead_each(loader->process,
			(struct read_ahead_plan){ inspection->threads.count, foresee_thread,
						  visit_thread, walk });
	if (walk->unreadable)
		inspection_note_gap(inspection, "tls",
				    "the blocks of %zu threads were unreadable, as after an exit",
				    walk->unreadable);
}

void inspect_tls(struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	const char *why = inspection_why_no_glibc(inspection);
	if (why) {
		inspection_note_gap(inspection, "tls", "%s", why);
		return;
	}
	struct tls_walk walk = { inspection };
	list_modules(&walk);
	if (!loader->settled)
		inspection_note_gap(
			inspection, "tls",
			"modules may be missing: the link map was not whole and at rest");
	if (inspection->thread_views)
		add_to_threads(&walk);
	int64_t spare = tls_spare_static(&loader->process->reader, &loader->layout);
	if (spare >= 0)
		inspection->snapshot->spare_static_tls = spare;
	else
		inspection_note_gap(inspection, "tls",
				    "the loader's count of static TLS was not found");
}
