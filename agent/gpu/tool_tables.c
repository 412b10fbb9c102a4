#include "agent/gpu/tool_tables.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/base/own_symbols.h"
#include "agent/gpu/api.h"
#include "agent/loader/lock.h"
#include "libattach/core/rocm.h"
#include "proto/macros.h"

#define KNOWN_TYPES (LATT_API_HSA | LATT_API_HIP | LATT_API_ROCTX)
#define LOCK_TIMEOUT_MS 2000
#define MAX_ROOT_WORDS 32

// A tool's place in one function's chain.
struct tool_link {
	struct slot_link link;
	struct slot_chain onward; // Its head is what the tool takes for the original.
};

// One tool's copies. It may keep pointers into them, so they are never freed, but used again.
struct view {
	struct view *older;
	size_t place, size;
	unsigned type;
	struct latt_api_tables given;
	void *tables[GPU_API_MAX_TABLES + 1];
	uint64_t root[MAX_ROOT_WORDS];
	_Alignas(void *) char space[];
};

static struct view *newest_view;

static struct view *view_for(size_t place, unsigned type, size_t size)
{
	struct view *view = newest_view;
	while (view && (view->place != place || view->type != type || view->size != size))
		view = view->older;
	if (view || !(view = lasting_allocate(sizeof(*view) + size)))
		return view;
	*view = (struct view){ newest_view, place, size, type };
	return newest_view = view;
}

static struct tool_link *link_for(struct gpu_function *function, const struct tool *tool)
{
	if (!function->tool_links)
		function->tool_links = lasting_allocate(MAX_TOOLS * sizeof(void *));
	if (!function->tool_links)
		return NULL;
	struct tool_link **link = &function->tool_links[tool - agent->tools];
	if (!*link)
		*link = lasting_allocate(sizeof(**link));
	if (!*link ||
	    (!(*link)->onward.head && !slot_chain_init(&(*link)->onward, function->chain.original)))
		return NULL;
	// Until the tool has a wrapper there, it passes calls straight on.
	(*link)->link = (struct slot_link){ (*link)->onward.head, &tool->rank,
					    slot_chain_target(&(*link)->onward) };
	slot_chain_add(&function->chain, &(*link)->link);
	return *link;
}

static void **entry_in(const struct gpu_api *api, void *const *copies, void **slot)
{
	FOR_EACH (table, api->tables, api->table_count)
		if ((size_t)((char *)slot - table->base) < table->size)
			return (void **)((char *)copies[table - api->tables] +
					 ((char *)slot - table->base));
	return NULL;
}

// HSA's tables are given as one, the root, which points at the rest.
static void copy_root(const struct gpu_api *api, struct view *view)
{
	const struct hsa_root *root = api->hsa_root;
	struct hsa_root copy = *root;
	copy.core = (uint64_t)view->tables[0];
	copy.amd = (uint64_t)view->tables[1];
	memcpy(view->root, root, LESSER(root->version.size, sizeof(view->root)));
	memcpy(view->root, &copy, sizeof(copy));
	view->tables[0] = view->root;
	view->given.table_count = 1;
}

static struct view *make_view(const struct runtime *runtime, const struct tool *tool)
{
	const struct gpu_api *api = runtime->api;
	size_t size = api->count * (sizeof(struct latt_api_function) + sizeof(void *));
	FOR_EACH (table, api->tables, api->table_count)
		size += table->size;
	struct view *view = view_for((size_t)(tool - agent->tools), api->type, size);
	if (!view)
		return NULL;
	struct latt_api_function *functions = (void *)view->space;
	void **spare = (void **)(functions + api->count);
	char *copy = (char *)(spare + api->count);
	FOR_EACH (table, api->tables, api->table_count) {
		view->tables[table - api->tables] = memcpy(copy, table->base, table->size);
		copy += table->size;
	}
	for (size_t i = 0; i < api->count; i++) {
		const struct tool_link *link = link_for(api->functions[i], tool);
		if (!link)
			return NULL;
		void **entry = entry_in(api, view->tables, api->functions[i]->slot);
		functions[i] = (struct latt_api_function){ api->functions[i]->name,
							   entry ? entry : spare + i };
		*functions[i].entry = link->onward.head;
	}
	view->given = (struct latt_api_tables){
		.type = api->type,
		.version = *runtime->facts.version ? lasting_text(runtime->facts.version) : NULL,
		.instance = runtime->instances ? runtime->instances - 1 : 0,
		.table_count = api->table_count,
		.tables = view->tables,
		.function_count = api->count,
		.functions = functions,
	};
	if (api->hsa_root)
		copy_root(api, view);
	return view;
}

static void take_wrappers(const struct gpu_api *api, const struct view *view)
{
	for (size_t i = 0; i < api->count; i++) {
		struct gpu_function *function = api->functions[i];
		void *wrapper = *view->given.functions[i].entry;
		if (wrapper) {
			function->tool_links[view->place]->link.wrapper = wrapper;
			slot_chain_refresh(&function->chain);
		}
	}
}

static bool is_due(const struct runtime *runtime, const struct tool *tool)
{
	size_t place = (size_t)(tool - agent->tools);
	return runtime->row && runtime->followed && runtime->api && tool_is_live(tool) &&
	       runtime->api->type & agent->gpu.tables[place].mask &&
	       !(runtime->api->served >> place & 1);
}

static void serve(struct runtime *runtime, struct tool *tool)
{
	size_t place = (size_t)(tool - agent->tools);
	const struct view *view = NULL;
	if (is_due(runtime, tool)) {
		runtime->api->served |= 1ULL << place;
		tool->uses_loader = true;
		view = make_view(runtime, tool);
		if (!view)
			latt_log(tool->handle,
				 "the agent has no room for another copy of %s's tables",
				 runtime->row->name);
	}
	const struct tables_request *request = &agent->gpu.tables[place];
	loader_unlock();
	if (!view)
		return;
	request->callback(tool->handle, &view->given, request->context);
	// The tool must not be left believing in wrappers that are not there.
	if (loader_lock(LOCK_TIMEOUT_MS)) {
		latt_log(tool->handle,
			 "the loader stayed busy, so the wrappers were not installed");
		return;
	}
	if (runtime->row && runtime->api && runtime->api->served >> place & 1)
		take_wrappers(runtime->api, view);
	loader_unlock();
}

void tool_tables_serve(struct runtime *runtime)
{
	FOR_EACH_TOOL_IN_ORDER (tool) {
		if (!agent->gpu.tables[tool - agent->tools].mask)
			continue;
		if (loader_lock(LOCK_TIMEOUT_MS))
			gpu_request_survey();
		else
			serve(runtime, tool);
	}
}

void tool_tables_undo(const struct tool *tool)
{
	size_t place = (size_t)(tool - agent->tools);
	FOR_EACH (runtime, agent->runtimes.each, agent->runtimes.count) {
		struct gpu_api *api = runtime->api;
		if (!api || !(api->served >> place & 1))
			continue;
		api->served &= ~(1ULL << place);
		FOR_EACH (function, api->functions, api->count)
			if ((*function)->tool_links && (*function)->tool_links[place])
				slot_chain_remove(&(*function)->chain,
						  &(*function)->tool_links[place]->link);
	}
}

int tool_tables_request(struct latt_tool *handle, unsigned mask, latt_tables_callback *callback,
			void *context)
{
	if (!mask || mask & ~KNOWN_TYPES || !callback)
		return -EINVAL;
	struct tool *tool = tool_lock_if_live(handle);
	if (!tool)
		return -ESHUTDOWN;
	struct tables_request *request = &agent->gpu.tables[tool - agent->tools];
	bool taken = request->mask;
	if (!taken) {
		*request = (struct tables_request){ mask, callback, context };
		gpu_note_change();
	}
	agent_unlock();
	if (!taken && agent_on_control_thread())
		gpu_sweep();
	return taken ? -EEXIST : 0;
}

static void *function_of_tool(struct latt_tool *handle, const char *name)
{
	return own_symbol(tool_of_handle(handle)->library, name);
}

// The handle's data is the runtime's hsa_shut_down() while the tool is loaded. It has a reference
// of its own until then, since OnUnload() expects a runtime that still works.
static void call_onload(struct latt_tool *handle, const struct latt_api_tables *tables,
			void *unused)
{
	bool (*on_load)(void *, uint64_t, uint64_t, const char *const *) =
		function_of_tool(handle, HSA_TOOL_ENTRY_SYMBOL);
	int (*init)(void) = *latt_api_entry(tables, "hsa_init");
	int (*shut_down)(void) = *latt_api_entry(tables, "hsa_shut_down");
	const struct hsa_root *root = tables->tables[0];
	if (handle->data || init())
		return;
	if (on_load(tables->tables[0], root->version.major, 0, NULL)) {
		handle->data = shut_down;
		return;
	}
	FOR_EACH (function, tables->functions, tables->function_count)
		*function->entry = NULL;
	shut_down();
	latt_log(handle, "its OnLoad failed");
}

int tool_tables_start_onload(struct latt_tool *handle)
{
	bool wait = latt_option(handle, "wait");
	int result = gpu_follow(handle, 0);
	bool running = latt_runtime_state(handle, "hsa") == LATT_RUNTIME_INITIALISED;
	if (result == -ENOTSUP)
		return result;
	if (!running && !wait) {
		latt_log(handle, "the process has not started HSA; to wait for that, add :wait");
		return -ENODEV;
	}
	result = tool_tables_request(handle, LATT_API_HSA, call_onload, NULL);
	return result || !running || handle->data ? result : -ECANCELED;
}

void tool_tables_finish_onload(struct latt_tool *handle)
{
	void (*on_unload)(void) = function_of_tool(handle, "OnUnload");
	int (*shut_down)(void) = handle->data;
	if (!shut_down)
		return;
	if (on_unload)
		on_unload();
	shut_down();
}
