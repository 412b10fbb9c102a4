#include "agent/gpu/gpu.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "agent/agent.h"
#include "agent/base/text.h"
#include "agent/gpu/api.h"
#include "agent/gpu/objects.h"
#include "agent/hooks/hooks.h"
#include "agent/loader/lock.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define KNOWN_FLAGS (LATT_GPU_OLD_QUEUES | LATT_GPU_SERIALISE | LATT_GPU_STACKS)
#define FOLLOWING (1U << 31) // Among a tool's flags: it has called latt_gpu_follow().
#define BRIEF_TIMEOUT_MS 1
#define LONG_TIMEOUT_MS 2000
#define REFRESH_PATIENCE_NS NS_PER_S
#define CALLBACK_PATIENCE_NS (200 * NS_PER_MS)
// A runtime may be in the midst of starting as our wrappers go in.
#define SETTLING_NS (10 * NS_PER_S)

#define FOR_EACH_GPU_RUNTIME(runtime) \
	FOR_EACH_RUNTIME (runtime)    \
		if ((runtime)->adapter->gpu && (runtime)->described)

unsigned gpu_flags(void)
{
	return agent->gpu.flags;
}

void gpu_request_poll(void)
{
	if (!agent->gpu.polling && agent->running && !atomic_exchange(&agent->gpu.polling, true))
		agent_wake_control_thread();
}

void gpu_request_survey(void)
{
	if (!agent->running)
		return;
	agent->gpu.stale = true;
	agent_wake_control_thread();
}

void gpu_note_gap(const char *reason)
{
	if (!agent_lock_if_armed())
		return;
	agent->replay_gap = reason;
	agent_unlock();
}

void gpu_note_loss(void)
{
	if (!agent_lock_if_armed())
		return;
	dispatch_loss(1);
	agent_unlock();
}

void *gpu_allocate(size_t size)
{
	sys_lock(&agent->gpu.arena_lock);
	void *memory = arena_allocate(&agent->gpu.arena, size);
	sys_unlock(&agent->gpu.arena_lock);
	return memory ? memset(memory, 0, size) : NULL;
}

void gpu_release(void *memory, size_t size)
{
	if (!memory)
		return;
	sys_lock(&agent->gpu.arena_lock);
	arena_release(&agent->gpu.arena, memory, size);
	sys_unlock(&agent->gpu.arena_lock);
}

static bool has_subscribed(const struct tool *tool)
{
	if (agent->gpu.tables[tool - agent->tools].mask)
		return true;
	for (int kind = 1; kind < SCHEMA_KIND_LIMIT; kind++)
		if (tool->subscribers[kind] && schema_is_in_group(kind, "gpu"))
			return true;
	return false;
}

void gpu_note_change(void)
{
	struct gpu *gpu = &agent->gpu;
	unsigned flags = 0;
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool->state != TOOL_FREE)
			flags |= gpu->flags_of[tool - agent->tools] |
				 (has_subscribed(tool) ? FOLLOWING : 0);
	if (flags || gpu->wanted)
		gpu_request_survey();
	if (flags && !gpu->wanted)
		gpu->epoch = hooks_new_id();
	gpu->wanted = flags;
	gpu->flags = flags & LATT_GPU_SERIALISE ? flags | LATT_GPU_OLD_QUEUES : flags;
}

void gpu_forget_tool(const struct tool *tool)
{
	agent->gpu.flags_of[tool - agent->tools] = 0;
	agent->gpu.tables[tool - agent->tools].mask = 0;
	FOR_EACH_RUNTIME (runtime)
		runtime->told &= ~(1ULL << (tool - agent->tools));
	gpu_note_change();
}

static void stop(struct runtime *runtime, bool mapped)
{
	bool followed = atomic_exchange(&runtime->followed, false) || runtime->left;
	runtime->left = false;
	runtime->refusal = NULL;
	if (followed && runtime->adapter->gpu->stop)
		runtime->adapter->gpu->stop(runtime, mapped);
	gpu_api_close(runtime, mapped);
	if (followed && mapped) {
		agent_lock();
		gpu_objects_end(runtime, LATT_UNKNOWN);
		agent_unlock();
	}
}

void gpu_note_unload(struct runtime *runtime)
{
	runtime->left = atomic_exchange(&runtime->followed, false) || runtime->api;
	if (runtime->left)
		gpu_request_survey();
}

static void stop_unloaded(void)
{
	FOR_EACH (runtime, agent->runtimes.each, agent->runtimes.count)
		if (runtime->left)
			stop(runtime, false);
}

void gpu_stop_all(void)
{
	stop_unloaded();
	FOR_EACH_GPU_RUNTIME (runtime)
		stop(runtime, true);
}

static void start(struct runtime *runtime)
{
	const struct gpu_adapter *adapter = runtime->adapter->gpu;
	uint64_t phase = 2 * runtime->instances + (runtime->state == LATT_RUNTIME_INITIALISED);
	if (phase != runtime->started_in && (adapter->restarts || runtime->refusal))
		stop(runtime, true);
	if (runtime->followed || runtime->refusal)
		return;
	runtime->started_in = phase;
	runtime->told = 0;
	agent->gpu.settled_ns = sys_now_ns() + SETTLING_NS;
	// Its wrappers may report objects before it returns.
	runtime->followed = true;
	runtime->refusal = runtime->image.entry.namespace_id
				   ? "it is in a loader namespace other than the default"
				   : adapter->start(runtime);
	runtime->followed = !runtime->refusal;
}

static const char *refusal_for(const struct runtime *runtime)
{
	if (runtime->refusal)
		return runtime->refusal;
	return runtime->api && *runtime->api->refused ? runtime->api->refused : NULL;
}

// Each tool that has called latt_gpu_follow() hears once of what is refused.
static void tell_refusal(struct runtime *runtime)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS) {
		size_t place = (size_t)(tool - agent->tools);
		unsigned flags = agent->gpu.flags_of[place];
		const char *reason = tool_is_live(tool) && flags ? refusal_for(runtime) : NULL;
		if (!reason || runtime->told >> place & 1)
			continue;
		runtime->told |= 1ULL << place;
		latt_log(tool->handle, "cannot follow %s%s: %s", runtime->refusal ? "" : "all of ",
			 runtime->row->name, reason);
	}
}

// What a survey finds must not overtake the runtime's birth, which another thread may be
// delivering.
static void await_callbacks(void)
{
	int64_t deadline_ns = sys_now_ns() + CALLBACK_PATIENCE_NS;
	for (bool busy = true; busy && sys_now_ns() < deadline_ns;) {
		busy = false;
		agent_lock();
		FOR_EACH (tool, agent->tools, MAX_TOOLS)
			busy |= tool->state == TOOL_RUNNING && tool->calls &&
				tool->subscribers[LATT_EVENT_RUNTIME_INIT];
		agent_unlock();
		if (busy)
			sys_sleep_ns(100 * NS_PER_US);
	}
}

static void join(struct runtime *runtime)
{
	if (!runtime->followed || !runtime->adapter->gpu->join)
		return;
	runtime->refusal = runtime->adapter->gpu->join(runtime);
	runtime->followed = !runtime->refusal;
	if (runtime->refusal)
		runtime->told = 0;
	tell_refusal(runtime);
}

static void leave_all(void)
{
	FOR_EACH_GPU_RUNTIME (runtime)
		if (runtime->followed && runtime->adapter->gpu->leave)
			runtime->adapter->gpu->leave(runtime);
}

// Returns false if the loader was too busy.
static bool reconcile(int timeout_ms)
{
	bool wanted = agent->gpu.wanted;
	if (!wanted)
		leave_all();
	if (loader_lock(timeout_ms))
		return false;
	int64_t settled_ns = agent->gpu.settled_ns; // It moves if a runtime is started.
	agent->gpu.stale = false;
	if (wanted != agent->gpu.wanted)
		gpu_request_survey();
	stop_unloaded();
	runtimes_refresh_in_loader();
	FOR_EACH_GPU_RUNTIME (runtime) {
		if (wanted)
			start(runtime);
		else
			stop(runtime, true);
		tell_refusal(runtime);
	}
	loader_unlock();

	if (agent->gpu.settled_ns != settled_ns)
		await_callbacks();
	FOR_EACH_GPU_RUNTIME (runtime) {
		join(runtime);
		if (runtime->followed && runtime->state == LATT_RUNTIME_INITIALISED &&
		    runtime->adapter->gpu->survey)
			runtime->adapter->gpu->survey(runtime);
		tool_tables_serve(runtime);
	}
	agent->gpu.refreshes++;
	return true;
}

static bool settle(void)
{
	bool unsettled = false;
	FOR_EACH_GPU_RUNTIME (runtime)
		unsettled |= runtime->state == LATT_RUNTIME_LOADED;
	if (!unsettled || sys_now_ns() > agent->gpu.settled_ns)
		return false;
	runtimes_sweep();
	return true;
}

static bool poll_all(void)
{
	bool again = false;
	agent->gpu.polling = false;
	FOR_EACH_GPU_RUNTIME (runtime)
		if (runtime->followed && runtime->state == LATT_RUNTIME_INITIALISED &&
		    runtime->adapter->gpu->poll)
			again |= runtime->adapter->gpu->poll(runtime);
	if (again)
		agent->gpu.polling = true;
	return again;
}

bool gpu_refresh(void)
{
	bool again = agent->gpu.stale && agent->armed && !reconcile(BRIEF_TIMEOUT_MS);
	if (agent->gpu.wanted) {
		again |= settle();
		again |= poll_all();
	}
	return again;
}

void gpu_sweep(void)
{
	if (!agent->gpu.wanted)
		return;
	// Until the first survey, a replay would lack the objects.
	reconcile(tools_in_state(TOOL_ADDED) ? LONG_TIMEOUT_MS : BRIEF_TIMEOUT_MS);
	poll_all();
}

void gpu_drain(uint64_t places)
{
	uint64_t following = 0;
	for (size_t i = 0; i < MAX_TOOLS; i++)
		if (agent->tools[i].state == TOOL_RUNNING && has_subscribed(&agent->tools[i]))
			following |= 1ULL << i;
	if (!(following & places))
		return;
	FOR_EACH_GPU_RUNTIME (runtime) {
		const struct gpu_adapter *adapter = runtime->adapter->gpu;
		size_t untold = runtime->followed && runtime->state == LATT_RUNTIME_INITIALISED &&
						adapter->drain
					? adapter->drain(runtime, !(following & ~places))
					: 0;
		for (size_t i = 0; untold && i < MAX_TOOLS; i++)
			if ((places & following) >> i & 1)
				latt_log(agent->tools[i].handle,
					 "%s has yet to tell the end of %zu kernels",
					 runtime->row->name, untold);
	}
}

void gpu_await_refresh(void)
{
	if (!agent->gpu.wanted || agent_on_control_thread())
		return;
	// One that is under way may have begun too early, so it takes two.
	int64_t deadline_ns = sys_now_ns() + REFRESH_PATIENCE_NS;
	for (int round = 0; round < 2; round++) {
		uint32_t before = agent->gpu.refreshes;
		gpu_request_survey();
		while (agent->gpu.refreshes == before && agent->gpu.wanted &&
		       sys_now_ns() < deadline_ns)
			sys_sleep_ns(100 * NS_PER_US);
	}
}

static void describe(char *text, const struct runtime *runtime, const char *kind,
		     enum gpu_replay replay)
{
	static const char *const words[] = { NULL, "complete", "adopted", "unavailable" };
	const char *const parts[] = { *text ? "," : "",
				      runtime->row->name,
				      ".",
				      kind,
				      "=",
				      words[runtime->followed ? replay : GPU_REPLAY_UNAVAILABLE] };
	FOR_EACH (part, parts, replay ? ARRAY_SIZE(parts) : 0)
		text_append(text, GPU_REPLAY_TEXT_SIZE, *part);
}

const char *gpu_replay_text(void)
{
	char *text = agent->gpu.replay_text;
	*text = '\0';
	FOR_EACH_GPU_RUNTIME (runtime) {
		const struct gpu_adapter *adapter = runtime->adapter->gpu;
		describe(text, runtime, "agents", adapter->agents);
		describe(text, runtime, "queues", adapter->queues);
		describe(text, runtime, "code_objects", adapter->code_objects);
		describe(text, runtime, "allocations", adapter->allocations);
	}
	return agent->gpu.wanted && *text ? text : NULL;
}

const char *gpu_runtime_name(size_t index)
{
	FOR_EACH_ADAPTER (each)
		if ((*each)->gpu && !index--)
			return (*each)->name;
	return NULL;
}

int gpu_follow(struct latt_tool *handle, unsigned flags)
{
	if (flags & ~KNOWN_FLAGS || !agent_on_control_thread())
		return -EINVAL;
	struct tool *tool = tool_lock_if_live(handle);
	if (!tool)
		return -ESHUTDOWN;
	agent->gpu.flags_of[tool - agent->tools] |= flags | FOLLOWING;
	gpu_note_change();
	agent_unlock();
	if (!reconcile(LONG_TIMEOUT_MS))
		return -EBUSY;
	// Ranges alone, or HIP's calls without the HSA beneath them, would be a false success.
	bool any = false, refused = false, sees_work = false;
	FOR_EACH_GPU_RUNTIME (runtime) {
		any = true;
		refused |= !runtime->followed;
		sees_work |= runtime->followed && runtime->adapter->gpu->queues;
	}
	if (!any)
		return -ENODEV;
	return refused && !sees_work ? -ENOTSUP : 0;
}
