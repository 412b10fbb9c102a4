// Namespaces, their libraries, and the functions in those.
#include "libattach/base/array.h"
#include "libattach/core/merge.h"
#include "libattach/core/role.h"
#include "libattach/inspect/inspection.h"
#include "libattach/process/read_ahead.h"
#include "libattach/symbols/readable.h"
#include "proto/macros.h"

#define USUAL_DYNAMIC_SIZE 1024

static const char *state_of(const struct link_entry *entry)
{
	if (entry->init_called)
		return "constructors_started";
	return entry->relocated ? "relocated" : "mapped";
}

// Tools come after the agent that loads them. An isolated one's dependencies count as part of it.
static bool is_tool(const struct inspection *inspection, const struct library *library)
{
	return inspection->presence.agent && library > inspection->presence.agent &&
	       merge_is_ours(&inspection->loader.process->reader, &library->entry);
}

static const char *read_build_id(struct inspection *inspection, struct library *library)
{
	struct latt_process *process = inspection->loader.process;
	struct elf_segments segments;
	char id[BUILD_ID_TEXT_SIZE];
	struct page_cache cache;
	process_cache_begin(process, &cache);
	bool found = link_entry_segments(&process->reader, &library->entry, &segments) &&
		     elf_build_id(&process->reader, &segments, id);
	process_cache_end(process);
	if (found)
		loader_keep_span(library, &segments);
	return found ? pool_copy_text(inspection->pool, id) : NULL;
}

const struct latt_library *inspection_library(struct inspection *inspection,
					      const struct library *library)
{
	if (!library)
		return NULL;
	const struct glibc_layout *layout = &inspection->loader.layout;
	size_t index = (size_t)(library - inspection->loader.libraries);
	if (!inspection->library_notes[index].is_described)
		inspection->libraries[index] = (struct latt_library){
			.path = pool_copy_text(inspection->pool, library->path),
			.bias = library->entry.bias,
			.build_id = read_build_id(inspection, &inspection->loader.libraries[index]),
			.state = layout->link_map_phdr ? state_of(&library->entry) : NULL,
			.tls_module = layout->link_map_tls_image
					      ? (int64_t)library->entry.tls_module
					      : LATT_UNKNOWN,
			.ours = library == inspection->presence.agent ||
				is_tool(inspection, library),
		};
	inspection->library_notes[index].is_described = true;
	return &inspection->libraries[index];
}

// The program headers, the notes and the start of the hash table are usually in the first page.
static void foresee_library(void *context, size_t index, struct span *ret)
{
	const struct inspection *inspection = context;
	const struct link_entry *entry = &inspection->loader.libraries[index].entry;
	uint64_t rest_of_page = CPU_PAGE_SIZE - entry->dynamic % CPU_PAGE_SIZE;
	ret[0] = (struct span){ ALIGN_DOWN(entry->phdr, CPU_PAGE_SIZE), CPU_PAGE_SIZE };
	ret[1] = (struct span){ entry->dynamic, LESSER(USUAL_DYNAMIC_SIZE, rest_of_page) };
}

static void visit_library(void *context, size_t index)
{
	struct inspection *inspection = context;
	const struct library *library = &inspection->loader.libraries[index];
	if (inspection->parts & LATT_INSPECT_NAMESPACES)
		inspection_library(inspection, library);
	if (inspection->parts & (LATT_INSPECT_RUNTIMES | LATT_INSPECT_THREADS))
		inspection->library_notes[index].has_runtime =
			inspection_has_runtime(inspection, library);
}

void inspect_libraries(struct inspection *inspection)
{
	struct loader *loader = &inspection->loader;
	read_ahead_each(loader->process, (struct read_ahead_plan){ loader->count, foresee_library,
								   visit_library, inspection });
}

static const char *role_of(const struct inspection *inspection, const struct library *library)
{
	if (library == inspection->presence.agent)
		return ROLE_OURS;
	if (is_tool(inspection, library))
		return ROLE_TOOL;
	return library->path ? role_of_library(library->path) : NULL;
}

// Naming an address scans a symbol table, and thousands of threads share a few start routines.
struct function inspection_function(struct inspection *inspection, uint64_t address)
{
	FOR_EACH (known, inspection->functions, inspection->function_count)
		if (known->address == address)
			return *known;
	struct function function = { address };
	function.library = address ? loader_library_at(&inspection->loader, address) : NULL;
	if (function.library) {
		function.name = readable_name(inspection->pool,
					      modules_function_name(&inspection->modules, address));
		function.role = role_of(inspection, function.library);
	}
	struct function *slot = ARRAY_APPEND(inspection->functions, inspection->function_count);
	if (slot)
		*slot = function;
	return function;
}

// A build id is read after the walk, when its address may be empty, or another library's.
static void forget_stale_build_ids(struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	if (loader->kind != LIBC_GLIBC || loader_is_unchanged(loader))
		return;
	size_t stale = 0;
	for (size_t i = 0; i < loader->count; i++) {
		struct latt_library *view = &inspection->libraries[i];
		if (view->build_id && loader_still_has(loader, &loader->libraries[i]))
			continue;
		view->build_id = NULL;
		stale++;
	}
	if (stale)
		inspection_note_gap(inspection, "libraries",
				    "the build ids of %zu are unknown: libraries came and went "
				    "meanwhile",
				    stale);
}

static void note_gaps(struct inspection *inspection, size_t nameless)
{
	const struct loader *loader = &inspection->loader;
	const char *why = inspection_why_no_glibc(inspection);
	if (loader->result == WALK_TOO_LONG)
		inspection_note_gap(inspection, "namespaces",
				    "the link map goes on past the limit of %d libraries",
				    MAX_LIBRARIES);
	else if (loader->result != WALK_DONE)
		inspection_note_gap(inspection, "namespaces",
				    "the link map is damaged, or kept changing: %s; the libraries "
				    "behind that point are missing",
				    loader->result == WALK_BROKEN
					    ? "it loops, or its links disagree"
					    : "a link leads nowhere");
	else if (!loader->settled)
		inspection_note_gap(inspection, "namespaces",
				    "the loader was adding or removing libraries all the while");
	else if (!loader->count)
		inspection_note_gap(inspection, "namespaces", "the loader has listed nothing yet");

	if (loader->kind == LIBC_GLIBC && !why && !loader->layout.namespace_stride)
		inspection_note_gap(inspection, "namespaces", "only the default one was found");
	if (!loader->layout.link_map_tls_image)
		inspection_note_gap(inspection, "libraries", "%s unknown: %s",
				    loader->layout.link_map_phdr ? "TLS modules are"
								 : "states and TLS modules are",
				    why);
	if (nameless)
		inspection_note_gap(inspection, "libraries", "the path of %zu is unreadable",
				    nameless);
}

void inspect_namespaces(struct inspection *inspection)
{
	const struct loader *loader = &inspection->loader;
	struct latt_snapshot *snapshot = inspection->snapshot;
	struct pool *pool = inspection->pool;
	struct latt_namespace *spaces = POOL_ARRAY(pool, struct latt_namespace, GLIBC_NAMESPACES);
	const struct latt_namespace **list =
		POOL_ARRAY(pool, const struct latt_namespace *, GLIBC_NAMESPACES);
	const struct latt_library **libraries =
		POOL_ARRAY(pool, const struct latt_library *, loader->count);
	if (!spaces || !list || !libraries)
		return;
	snapshot->namespaces = list;
	struct latt_namespace *space = NULL;
	size_t nameless = 0;
	// The walk gives each namespace's libraries together, and no more than GLIBC_NAMESPACES
	// ids.
	FOR_EACH (library, loader->libraries, loader->count) {
		if (!space || space->id != library->entry.namespace_id) {
			space = spaces++;
			*space = (struct latt_namespace){ library->entry.namespace_id, 0,
							  libraries };
			list[snapshot->namespace_count++] = space;
		}
		*libraries++ = inspection_library(inspection, library);
		space->library_count++;
		nameless += !library->path;
	}
	forget_stale_build_ids(inspection);
	note_gaps(inspection, nameless);
}
