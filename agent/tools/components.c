#include "agent/tools/components.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/own_symbols.h"
#include "agent/tools/at_exit.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define LOAD_TIMEOUT_MS 5000

// Returns why there is no such path, or NULL.
static const char *full_path(const struct tool *tool, const char *path, char ret[PATH_MAX])
{
	const char *own_path = (const char *)own_link_entry(tool->library).name;
	size_t length = *path == '/' ? 0 : (size_t)(path_base_name(own_path) - own_path);
	if (*path != '/' && (*own_path != '/' || has_prefix(own_path, MEMFD_PATH_PREFIX)))
		return "the process cannot see the tool's directory; give a path that it can see";
	if (length + strlen(path) >= PATH_MAX)
		return "its path is too long";
	memcpy(ret, own_path, length);
	memcpy(ret + length, path, strlen(path) + 1);
	return NULL;
}

// Returns why it failed, or NULL. Like a tool, a component is never unloaded.
static const char *load(const char *path, uint64_t *ret)
{
	const struct loader_guard *guard = &agent->courier.guard;
	if (!loader_guard_enter(guard, LOAD_TIMEOUT_MS))
		return "the loader stayed busy";
	*ret = (uint64_t)guard->libc->dlopen(path, RTLD_NOW);
	const char *error = *ret ? NULL : guard->libc->dlerror();
	if (*ret)
		tools_finish_before_destructors_of(*ret);
	loader_guard_leave(guard);
	return error;
}

// Returns why it failed, or NULL.
static const char *start(struct tool *tool, const char *path)
{
	struct components *components = &tool->components;
	char full[PATH_MAX];
	uint64_t library = 0;
	const char *failure = full_path(tool, path, full);
	if (failure || (failure = load(full, &library)))
		return failure;
	FOR_EACH (component, components->each, components->count)
		if (component->library == library)
			return component->failed ? "its latt_tool_init failed before" : NULL;
	int (*init)(struct latt_tool *) = own_symbol(library, TOOL_ENTRY_SYMBOL);
	if (!init)
		return "it defines no latt_tool_init";
	if (!tools_read_info(library, &(struct latt_tool_info){ 0 }))
		return "it was built for a newer lateattach than the one in the process";
	if (components->count == MAX_COMPONENTS)
		return "the tool has 16 components, which is the limit";
	// Its init may start others.
	struct component *component = &components->each[components->count++];
	*component = (struct component){ library };
	component->failed = init(tool->handle);
	if (component->failed)
		return "its latt_tool_init failed";
	component->fini = own_symbol(library, TOOL_EXIT_SYMBOL);
	return NULL;
}

void component_start(struct latt_tool *handle, void *path)
{
	const char *failure = start(tool_of_handle(handle), path);
	if (failure)
		latt_log(handle, "cannot start the component %s: %s", (const char *)path, failure);
}

void components_finish(struct components *components, struct latt_tool *handle)
{
	while (components->count) {
		const struct component *component = &components->each[--components->count];
		if (component->fini)
			component->fini(handle);
	}
}
