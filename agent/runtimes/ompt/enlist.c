#include "agent/runtimes/ompt/enlist.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/own_symbols.h"
#include "agent/loader/lock.h"
#include "agent/runtimes/ompt/multiplexer.h"
#include "proto/macros.h"

#define MAX_ENLISTED (OMPT_MAX_TOOLS - 1) // The program may have one.

typedef struct ompt_tool *start_function(unsigned version, const char *runtime);

// Under the agent's lock.
static struct enlisted {
	struct latt_tool *handle;
	start_function *start;
	enum {
		WAITING,
		DECLINED,
		STARTED
	} outcome;
} enlisted[MAX_ENLISTED];

static start_function *_Atomic next_start;
static _Atomic bool was_asked;

static struct ompt_tool *start_library(const char *path, unsigned version, const char *runtime)
{
	const struct libc_calls *libc = agent->courier.guard.libc;
	void *library = libc->dlopen(path, RTLD_LAZY);
	start_function *start =
		library ? own_symbol((uint64_t)library, OMPT_TOOL_ENTRY_SYMBOL) : NULL;
	struct ompt_tool *tool = start ? start(version, runtime) : NULL;
	if (library && !tool)
		libc->dlclose(library);
	libc->dlerror();
	return tool;
}

// Once we have answered, libomp looks no further. So we go on as it would have: through the
// program's list, and then to the race detector, which declines unless the program is built for it.
static struct ompt_tool *start_named(unsigned version, const char *runtime)
{
	char path[4096];
	for (const char *rest = getenv("OMP_TOOL_LIBRARIES"); rest && *rest;) {
		size_t length = 0;
		for (; *rest && *rest != ':'; rest++)
			if (length + 1 < sizeof(path))
				path[length++] = *rest;
		path[length] = '\0';
		rest += *rest == ':';
		struct ompt_tool *tool = length ? start_library(path, version, runtime) : NULL;
		if (tool)
			return tool;
	}
	return start_library("libarcher.so", version, runtime);
}

// Returns the one that comes first in the tools' order, and marks it as asked.
static struct enlisted *take_waiting(void)
{
	if (!agent_lock_if_armed())
		return NULL;
	struct enlisted *first = NULL;
	FOR_EACH_TOOL_IN_ORDER (tool)
		FOR_EACH (each, enlisted, first || !tool_is_live(tool) ? 0 : MAX_ENLISTED)
			if (each->handle == tool->handle && each->outcome == WAITING)
				first = each;
	if (first)
		first->outcome = DECLINED;
	agent_unlock();
	return first;
}

static struct ompt_tool *start_tools(unsigned version, const char *runtime)
{
	struct ompt_tool *tools[OMPT_MAX_TOOLS] = { next_start(version, runtime) };
	if (!agent->armed || atomic_exchange(&was_asked, true))
		return tools[0];
	if (!tools[0])
		tools[0] = start_named(version, runtime);
	size_t count = tools[0] != NULL;
	for (struct enlisted *each; count < OMPT_MAX_TOOLS && (each = take_waiting());) {
		struct ompt_tool *tool = each->start(version, runtime);
		each->outcome = tool ? STARTED : DECLINED;
		if (tool && (!count || tool != tools[0])) // The program may name it too.
			tools[count++] = tool;
	}
	struct ompt_tool *all = count > 1 ? ompt_multiplex(tools, count) : NULL;
	return all ? all : tools[0];
}

static const char *refusal(void)
{
	bool has_libgomp = false, has_libomp = false;
	FOR_EACH_RUNTIME (runtime) {
		bool is_libomp = strcmp(runtime->row->implementation, "libomp") == 0;
		if (was_asked || (is_libomp && runtime->state == LATT_RUNTIME_INITIALISED))
			return "OpenMP has started, and takes OMPT tools only then; use run";
		has_libomp |= is_libomp;
		has_libgomp |= strcmp(runtime->row->implementation, "libgomp") == 0;
	}
	return has_libgomp && !has_libomp ? "libgomp has no OMPT; preload libomp in its place"
					  : NULL;
}

// The caller holds both locks. Returns why it cannot, or NULL.
static const char *add(struct latt_tool *handle, const struct tool *tool)
{
	FOR_EACH (each, enlisted, MAX_ENLISTED) {
		if (each->handle && tool_of_handle(each->handle))
			continue;
		*each = (struct enlisted){ handle,
					   own_symbol(tool->library, OMPT_TOOL_ENTRY_SYMBOL) };
		handle->data = each;
		return NULL;
	}
	return "6 OMPT tools are there, which is the limit";
}

int ompt_enlist(struct latt_tool *handle)
{
	// libomp calls its own weak definition through a slot, so that a tool can interpose it.
	static struct wrap wrap = {
		OMPT_TOOL_ENTRY_SYMBOL, NULL, { start_tools, (void *_Atomic *)&next_start }, true
	};
	struct tool *tool;
	int result = loader_lock_for(handle, &tool);
	if (result)
		return result;
	runtimes_refresh_in_loader();
	agent_lock();
	const char *why_not = refusal();
	why_not = why_not ? why_not : add(handle, tool);
	agent_unlock();
	if (!why_not)
		wraps_add_own(&wrap);
	loader_unlock();
	if (why_not)
		latt_log(handle, "%s", why_not);
	return why_not ? -ENOTSUP : 0;
}

// OMPT has no way to take out a tool that has started, so that one runs on until OpenMP ends it.
void ompt_discharge(struct latt_tool *handle)
{
	const struct enlisted *tool = handle->data;
	if (tool->outcome == WAITING)
		latt_log(handle, "it never ran: no OpenMP runtime asked for OMPT tools");
	else if (tool->outcome == DECLINED)
		latt_log(handle, "it never ran: its ompt_start_tool declined");
}
