#include <string.h>

#include "libattach/core/announcer.h"
#include "libattach/core/merge.h"
#include "libattach/core/runtime.h"
#include "libattach/inspect/inspection.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"

#define MAX_LISTED_RUNTIMES 256
#define MAX_RUNTIMES_IN_LIBRARY 64 // Above the number that we know.

static void add_runtime(struct inspection *inspection, const struct library *library,
			const struct runtime_row *row, const struct runtime_image *image,
			struct runtime_facts facts)
{
	struct latt_snapshot *snapshot = inspection->snapshot;
	if (snapshot->runtime_count == MAX_LISTED_RUNTIMES) {
		inspection_note_gap(inspection, "runtimes", "there are more than the limit of %d",
				    MAX_LISTED_RUNTIMES);
		return;
	}
	struct latt_runtime *runtime = POOL_ARRAY(inspection->pool, struct latt_runtime, 1);
	if (!runtime)
		return;
	((const struct latt_runtime **)snapshot->runtimes)[snapshot->runtime_count++] = runtime;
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
	*runtime = (struct latt_runtime){
		.name = pool_copy_text(inspection->pool, row->name),
		.implementation = row->implementation,
		.version = *facts.version ? pool_copy_text(inspection->pool, facts.version) : NULL,
		.state = runtime_state_name(state),
		.library = inspection_library(inspection, library),
		.rank = run.rank,
		.size = run.size,
	};
	if (!runtime->state)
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

static struct runtime_image image_of(const struct loader *loader, const struct library *library)
{
	return (struct runtime_image){ &loader->process->reader, &loader->layout, library->path,
				       library->entry,
				       .program = loader->libraries->entry.address };
}

// What one library has.
struct finds {
	const struct runtime_row *rows[MAX_RUNTIMES_IN_LIBRARY];
	struct announcer announcers[MAX_ANNOUNCERS];
	size_t row_count, announcer_count;
};

static void recognise(const struct inspection *inspection, struct runtime_image *image,
		      struct finds *finds)
{
	struct latt_process *process = inspection->loader.process;
	struct page_cache cache;
	process_cache_begin(process, &cache);
	finds->row_count = 0;
	if (inspection->parts & LATT_INSPECT_RUNTIMES && runtime_image_read(image))
		FOR_EACH_RUNTIME_KIND (rows) {
			const struct runtime_row *row = runtime_find_row(image, *rows);
			if (row && finds->row_count < ARRAY_SIZE(finds->rows))
				finds->rows[finds->row_count++] = row;
		}
	finds->announcer_count = announcers_find(image, finds->announcers);
	if ((finds->row_count || finds->announcer_count) &&
	    merge_is_ours(image->reader, &image->entry))
		finds->row_count = finds->announcer_count = 0;
	process_cache_end(process);
}

bool inspection_has_runtime(struct inspection *inspection, const struct library *library)
{
	struct runtime_image image = image_of(&inspection->loader, library);
	struct finds finds;
	recognise(inspection, &image, &finds);
	return finds.row_count || finds.announcer_count;
}

static void add_announced(struct inspection *inspection, const struct library *library,
			  const struct runtime_image *image, const struct announcer *announcer)
{
	if (!*announcer->name) {
		inspection_note_gap(inspection, "runtimes",
				    "%s announces one that is malformed, or has no dot in its name",
				    library->path ? library->path : "a library");
		return;
	}
	struct runtime_row row;
	struct runtime_facts facts;
	announcer_row(announcer, &row, &facts);
	add_runtime(inspection, library, &row, image, facts);
}

// The main thread keeps its role.
static void give_role(void *context, int32_t tid, const char *role)
{
	struct inspection *inspection = context;
	const struct threads *threads = &inspection->threads;
	for (size_t i = 0; i < threads->count; i++)
		if (threads->threads[i].inner_tid == tid &&
		    threads->threads[i].tid != inspection->loader.process->pid)
			inspection->thread_views[i].role = pool_copy_text(inspection->pool, role);
}

void inspect_runtimes(struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	struct pool *pool = inspection->pool;
	bool listed = inspection->parts & LATT_INSPECT_RUNTIMES;
	if (listed)
		inspection->snapshot->runtimes =
			POOL_ARRAY(pool, const struct latt_runtime *, MAX_LISTED_RUNTIMES);
	FOR_EACH (library, loader->libraries, pool->failed ? 0 : loader->count) {
		if (!inspection->library_notes[library - loader->libraries].has_runtime)
			continue;
		struct runtime_image image = image_of(loader, library);
		struct finds finds;
		recognise(inspection, &image, &finds);
		FOR_EACH (row, finds.rows, finds.row_count)
			add_runtime(inspection, library, *row, &image, (struct runtime_facts){ 0 });
		FOR_EACH (announcer, finds.announcers, finds.announcer_count) {
			if (listed)
				add_announced(inspection, library, &image, announcer);
			if (*announcer->name && inspection->thread_views &&
			    !announcer_walk_roles(&image, announcer->address, give_role,
						  inspection))
				inspection_note_gap(inspection, "threads",
						    "the roles that %s announces cannot be read",
						    announcer->name);
		}
	}
}
