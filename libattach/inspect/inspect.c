#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "libattach/base/opts.h"
#include "libattach/inspect/inspection.h"
#include "proto/macros.h"

#define ALL_PARTS                                                                                \
	(LATT_INSPECT_NAMESPACES | LATT_INSPECT_THREADS | LATT_INSPECT_TLS | LATT_INSPECT_KEYS | \
	 LATT_INSPECT_MEMORY | LATT_INSPECT_TOOLS | LATT_INSPECT_RUNTIMES | LATT_INSPECT_GPU)

struct snapshot {
	struct latt_snapshot visible; // First, so that we can find the rest.
	struct pool pool;
	struct latt_gap gaps[MAX_GAPS];
	const struct latt_gap *gap_list[MAX_GAPS];
};

void inspection_note_gap(struct inspection *inspection, const char *part, const char *format, ...)
{
	struct snapshot *snapshot = (struct snapshot *)inspection->snapshot;
	if (snapshot->visible.incomplete_count == MAX_GAPS)
		return;
	char reason[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	size_t index = snapshot->visible.incomplete_count++;
	snapshot->gaps[index] = (struct latt_gap){ part, pool_copy_text(inspection->pool, reason) };
	snapshot->gap_list[index] = &snapshot->gaps[index];
}

static void list_tools(struct inspection *inspection)
{
	struct latt_snapshot *snapshot = inspection->snapshot;
	struct latt_running_tool *tools =
		POOL_ARRAY(inspection->pool, struct latt_running_tool, MAX_TOOLS);
	const struct latt_running_tool **list =
		POOL_ARRAY(inspection->pool, const struct latt_running_tool *, MAX_TOOLS);
	if (!tools || !list)
		return;
	snapshot->tools = list;
	FOR_EACH (tool, inspection->presence.tools, MAX_TOOLS) {
		if (!tool->instance)
			continue;
		*tools = (struct latt_running_tool){ pool_copy_text(inspection->pool, tool->name),
						     tool->kept != 0 };
		list[snapshot->tool_count++] = tools++;
	}
}

static void inspect_presence(struct inspection *inspection, bool tools_wanted)
{
	struct latt_error *error = presence_read(&inspection->loader, &inspection->presence);
	if (error && tools_wanted)
		inspection_note_gap(inspection, "tools", "%s", latt_error_message(error));
	else if (tools_wanted && !inspection->presence.agent && inspection->loader.result)
		inspection_note_gap(inspection, "tools",
				    "our agent could be in the lost part of the link map");
	else if (tools_wanted)
		list_tools(inspection);
	latt_error_destroy(error);
}

static struct latt_error *inspect_parts(struct inspection *inspection, struct latt_process *process)
{
	uint64_t parts = inspection->parts;
	struct loader *loader = &inspection->loader;
	bool needs_threads = parts & (LATT_INSPECT_THREADS | LATT_INSPECT_MEMORY);
	if (parts & LATT_INSPECT_MEMORY)
		memory_facts_init(&inspection->memory_facts, process);
	if (needs_threads)
		TRY(threads_reading_init(&inspection->reading, process));
	TRY(loader_init(loader, process));
	TRY(modules_init(&inspection->modules, loader));
	inspection->thread_source = calibrate_threads(&inspection->modules);
	inspection->libraries = POOL_ARRAY(inspection->pool, struct latt_library, loader->count);
	inspection->library_notes =
		POOL_ARRAY(inspection->pool, struct library_notes, loader->count);
	if (inspection->pool->failed)
		return error_no_memory();

	inspect_program(inspection);
	inspect_presence(inspection, parts & LATT_INSPECT_TOOLS);
	if (parts & (LATT_INSPECT_NAMESPACES | LATT_INSPECT_RUNTIMES | LATT_INSPECT_THREADS))
		inspect_libraries(inspection);
	if (parts & LATT_INSPECT_NAMESPACES)
		inspect_namespaces(inspection);
	if (parts & LATT_INSPECT_GPU)
		inspect_gpu(inspection);
	if (needs_threads)
		threads_reading_finish(&inspection->reading, loader, inspection->thread_source,
				       &inspection->threads);
	if (parts & LATT_INSPECT_THREADS)
		TRY(inspect_threads(inspection));
	if (parts & (LATT_INSPECT_RUNTIMES | LATT_INSPECT_THREADS))
		inspect_runtimes(inspection);
	inspect_conflicts(inspection);
	if (parts & LATT_INSPECT_TLS)
		inspect_tls(inspection);
	if (parts & LATT_INSPECT_KEYS)
		inspect_keys(inspection);
	if (parts & LATT_INSPECT_MEMORY)
		TRY(inspect_memory(inspection));

	TRY(process_check_image(process));
	return inspection->pool->failed ? error_no_memory() : NULL;
}

struct latt_error *latt_inspect(struct latt_process *process, const struct latt_inspect_opts *opts,
				struct latt_snapshot **ret)
{
	struct latt_inspect_opts known;
	TRY(opts_copy(opts, &known, sizeof(known)));
	if (known.parts & ~(uint64_t)ALL_PARTS)
		return error_create(LATT_ERROR_INVALID,
				    "the parts %#lx are unknown to this liblateattach; upgrade it",
				    known.parts & ~(uint64_t)ALL_PARTS);
	struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	if (!snapshot)
		return error_no_memory();
	snapshot->visible = (struct latt_snapshot){ .pid = process->pid,
						    .spare_static_tls = LATT_UNKNOWN,
						    .incomplete = snapshot->gap_list };

	struct inspection inspection = { &snapshot->visible, &snapshot->pool,
					 known.parts ?: ALL_PARTS };
	struct latt_error *error = inspect_parts(&inspection, process);
	memory_facts_deinit(&inspection.memory_facts);
	threads_reading_deinit(&inspection.reading);
	free(inspection.functions);
	free(inspection.threads.threads);
	modules_deinit(&inspection.modules);
	loader_deinit(&inspection.loader);
	if (error)
		latt_snapshot_destroy(&snapshot->visible);
	else
		*ret = &snapshot->visible;
	return error;
}

void latt_snapshot_destroy(struct latt_snapshot *snapshot)
{
	if (!snapshot)
		return;
	pool_deinit(&((struct snapshot *)snapshot)->pool);
	free(snapshot);
}
