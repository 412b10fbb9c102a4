#include <string.h>

#include "libattach/core/merge.h"
#include "libattach/core/runtime.h"
#include "libattach/inspect/inspection.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"

#define MAX_LISTED_RUNTIMES 256

static void add_runtime(struct inspection *inspection, const struct library *library,
			const struct runtime_row *row, const struct runtime_image *image,
			struct latt_runtime *ret)
{
	struct runtime_facts facts = { 0 };
	enum latt_runtime_state state = LATT_RUNTIME_LOADED;
	if (library->entry.relocated || !image->layout->link_map_phdr) {
		if (row->describe)
			row->describe(image, &facts);
		state = runtime_read_state(row, image, &facts);
	}
	const struct mapping *mapping =
		row->version_in_file_name
			? maps_find(inspection->loader.process, library->entry.dynamic)
			: NULL;
	if (mapping)
		runtime_version_from_file_name(mapping->name, &facts);
	struct runtime_run run = runtime_read_run(row, image, &facts, state);
	*ret = (struct latt_runtime){
		.name = row->name,
		.implementation = row->implementation,
		.version = *facts.version ? pool_copy_text(inspection->pool, facts.version) : NULL,
		.state = runtime_state_name(state),
		.library = inspection_library(inspection, library),
		.rank = run.rank,
		.size = run.size,
	};
	if (!ret->state)
		inspection_note_gap(
			inspection, "runtimes",
			"whether %s (%s) is initialised cannot be read in this build of it",
			row->name, row->implementation);
	else if (state == LATT_RUNTIME_INITIALISED && strcmp(row->name, "mpi") == 0 &&
		 run.rank == LATT_UNKNOWN)
		inspection_note_gap(inspection, "runtimes",
				    "the rank cannot be read in this build of %s",
				    row->implementation);
}

// Returns how many rows fit.
static size_t recognise(struct latt_process *process, struct runtime_image *image,
			const struct runtime_row **rows_ret)
{
	size_t count = 0;
	struct page_cache cache;
	process_cache_begin(process, &cache);
	if (runtime_image_read(image))
		for (const struct runtime_row *row = NULL; (row = runtime_recognise(image, row));)
			rows_ret[count++] = row;
	if (count && merge_is_ours(image->reader, &image->entry))
		count = 0;
	process_cache_end(process);
	return count;
}

void inspect_runtimes(struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	struct latt_snapshot *snapshot = inspection->snapshot;
	struct pool *pool = inspection->pool;
	const struct latt_runtime **list =
		POOL_ARRAY(pool, const struct latt_runtime *, MAX_LISTED_RUNTIMES);
	const struct runtime_row **rows =
		POOL_ARRAY(pool, const struct runtime_row *, runtime_table_size);
	if (!list || !rows)
		return;
	snapshot->runtimes = list;
	FOR_EACH (library, loader->libraries, loader->count) {
		struct runtime_image image = { &loader->process->reader, &loader->layout,
					       library->path, library->entry,
					       .program = loader->libraries->entry.address };
		size_t count = recognise(loader->process, &image, rows);
		if (snapshot->runtime_count + count > MAX_LISTED_RUNTIMES) {
			inspection_note_gap(inspection, "runtimes",
					    "there are more than the limit of %d",
					    MAX_LISTED_RUNTIMES);
			return;
		}
		FOR_EACH (row, rows, count) {
			struct latt_runtime *runtime = POOL_ARRAY(pool, struct latt_runtime, 1);
			if (!runtime)
				return;
			add_runtime(inspection, library, *row, &image, runtime);
			list[snapshot->runtime_count++] = runtime;
		}
	}
}
