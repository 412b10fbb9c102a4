#include "agent/runtimes/requests.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/tools/components.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define DUE_PATIENCE_NS NS_PER_S
#define PIN_TIMEOUT_MS 5000

static bool is_known(const char *name)
{
	FOR_EACH_RUNTIME_KIND (rows)
		if (name && strcmp((*rows)->name, name) == 0)
			return true;
	return name && announcer_name_is_valid(name);
}

// The copy whose state is highest, or NULL. One that the loader is still busy with does not count.
static struct runtime *foremost(const char *name)
{
	struct runtime *best = NULL;
	FOR_EACH_RUNTIME (runtime)
		if (runtime->described && strcmp(runtime->row->name, name) == 0 &&
		    (!best || runtime->state > best->state))
			best = runtime;
	return best;
}

static bool has_reached(const char *name, enum latt_runtime_state state)
{
	const struct runtime *runtime = foremost(name);
	return runtime && (state == LATT_RUNTIME_LOADED || runtime->state == state);
}

// Returns the tool with the agent's lock held, or NULL without it.
static struct tool *lock_for(struct latt_tool *handle)
{
	struct tool *tool = tool_of_handle(handle);
	// The last sweep may have been long ago.
	if (tool && tool->state == TOOL_ADDED && agent_on_control_thread())
		runtimes_sweep();
	return tool_lock_if_live(handle);
}

int request_runtime_state(struct latt_tool *handle, const char *name)
{
	if (!is_known(name))
		return -EINVAL;
	if (!lock_for(handle))
		return -ESHUTDOWN;
	const struct runtime *runtime = foremost(name);
	int state = runtime ? (int)runtime->state : LATT_RUNTIME_ABSENT;
	agent_unlock();
	return state;
}

static void run_due(struct latt_tool *handle, void *context)
{
	struct runtime_wait *wait = context;
	wait->function(handle, wait->context);
	agent_lock();
	*wait = (struct runtime_wait){ 0 };
	agent->runtimes.due_count--;
	agent_unlock();
}

void requests_release_due(void)
{
	FOR_EACH_TOOL_IN_ORDER (tool)
		FOR_EACH (wait, tool->runtime_waits, tool_is_live(tool) ? MAX_RUNTIME_WAITS : 0) {
			if (!wait->function || wait->due || !has_reached(wait->name, wait->state))
				continue;
			wait->due = dispatch_defer(tool, run_due, wait);
			agent->runtimes.due_count += wait->due;
		}
}

void requests_discard(struct tool *tool)
{
	FOR_EACH (wait, tool->runtime_waits, MAX_RUNTIME_WAITS)
		agent->runtimes.due_count -= wait->due;
}

void requests_await_due(void)
{
	if (!agent->runtimes.due_count || agent_on_control_thread())
		return;
	int64_t deadline_ns = sys_now_ns() + DUE_PATIENCE_NS;
	while (agent->runtimes.due_count && sys_now_ns() < deadline_ns)
		sys_sleep_ns(100 * NS_PER_US);
}

static int add_wait(struct tool *tool, const struct runtime_wait *new)
{
	FOR_EACH (wait, tool->runtime_waits, MAX_RUNTIME_WAITS) {
		if (wait->function)
			continue;
		*wait = *new;
		requests_release_due();
		return 0;
	}
	return -ENOSPC;
}

int request_runtime_when(struct latt_tool *handle, const char *name, enum latt_runtime_state state,
			 latt_deferred *function, void *context)
{
	struct runtime_wait wait = { function, context, .state = state };
	if (!is_known(name) || !function ||
	    (state != LATT_RUNTIME_LOADED && state != LATT_RUNTIME_INITIALISED))
		return -EINVAL;
	memcpy(wait.name, name, strlen(name));
	struct tool *tool = lock_for(handle);
	if (!tool)
		return -ESHUTDOWN;
	bool now =
		tool->state == TOOL_ADDED && agent_on_control_thread() && has_reached(name, state);
	int result = now ? 0 : add_wait(tool, &wait);
	agent_unlock();
	if (now)
		function(handle, context);
	return result;
}

int request_runtime_load(struct latt_tool *handle, const char *name, enum latt_runtime_state state,
			 const char *path)
{
	return path ? request_runtime_when(handle, name, state, component_start, (void *)path)
		    : -EINVAL;
}

int runtime_pin(const struct runtime *runtime)
{
	if (!runtime->adapter->initialise || runtime->image.entry.namespace_id)
		return -ENOTSUP;
	const char *path = (const char *)runtime->image.entry.name;
	return agent->courier.guard.libc->dlopen(path, RTLD_LAZY | RTLD_NOLOAD) ? 0 : -ENOENT;
}

static int initialise(const char *name)
{
	if (!loader_guard_enter(&agent->courier.guard, PIN_TIMEOUT_MS))
		return -EBUSY;
	struct runtime *runtime = foremost(name);
	bool needed = runtime && runtime->state != LATT_RUNTIME_INITIALISED;
	int result = needed ? runtime_pin(runtime) : 0;
	loader_guard_leave(&agent->courier.guard);
	if (!runtime)
		return -ENOENT;
	if (needed && !result) {
		result = runtime->adapter->initialise(runtime);
		runtime_check(runtime);
	}
	return result;
}

int request_runtime_initialise(struct latt_tool *handle, const char *name)
{
	if (!is_known(name))
		return -EINVAL;
	struct tool *tool = lock_for(handle);
	if (!tool)
		return -ESHUTDOWN;
	tool->calls++; // So the hooks stay armed.
	agent_unlock();
	int saved_errno = errno, result = initialise(name);
	agent_lock();
	tool->calls--;
	agent_unlock();
	errno = saved_errno;
	return result;
}
