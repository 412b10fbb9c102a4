#include "agent/hooks/hooks.h"

#include <errno.h>

#include "agent/agent.h"
#include "agent/hooks/fork_hook.h"
#include "agent/hooks/key_hook.h"
#include "agent/hooks/loader_hook.h"
#include "agent/hooks/phase_hook.h"
#include "agent/hooks/thread_hook.h"
#include "agent/loader/bindings.h"
#include "agent/loader/lock.h"
#include "agent/loader/redirect.h"
#include "agent/loader/scope.h"
#include "agent/probes/site.h"
#include "agent/runtimes/following.h"
#include "agent/tools/dispatch.h"
#include "agent/unwind/rules.h"
#include "agent/unwind/stack_window.h"
#include "agent/wrap/chains.h"
#include "agent/wrap/dl_calls.h"
#include "agent/wrap/slots.h"
#include "cpu.h"

#define DISARM_TIMEOUT_MS 200
#define SWEEP_TIMEOUT_MS 2
#define UNDO_TIMEOUT_MS 20

static void publish(struct registry *registry, const struct latt_event *event)
{
	runtimes_observe(event);
	dispatch_publish(event);
}

uint64_t hooks_new_id(void)
{
	// It runs on across attachments, and into a child.
	static _Alignas(64) _Atomic uint64_t last_id;
	return ++last_id;
}

static uint64_t new_id(struct registry *registry)
{
	return hooks_new_id();
}

static void *allocate(size_t size)
{
	return arena_allocate(&agent->arena, size);
}

static void release(void *memory, size_t size)
{
	arena_release(&agent->arena, memory, size);
}

static const char *name_of_copy(void)
{
	return agent->courier.loading;
}

static const struct registry_hooks registry_hooks = { allocate, release,      publish,
						      new_id,	name_of_copy, library_forget };

static void remove_patches(void)
{
	thread_hook_remove();
	loader_hook_remove();
	agent->patched = false;
}

static void take_cut(void)
{
	loader_lock_init();
	scope_init();
	chains_disown();
	rules_remove_all(); // A parent's.
	stack_window_init();
	agent->errno_offset = (int64_t)((uint64_t)&errno - cpu_pthread_self());
	agent_lock();
	agent->registry.hooks = &registry_hooks;
	thread_hook_forget_old_events();
	agent->armed = true;
	key_hook_cut();
	agent_unlock();
	// The libraries come before the threads, whose roles they give.
	key_hook_wrap();
	thread_hook_wrap();
	phase_hook_wrap();
	fork_hook_wrap();
	dl_calls_install();
	libraries_merge(LATT_UNKNOWN);
	sites_close_all();
	thread_hook_cut();
	phase_hook_cut();
	runtimes_refresh_in_loader();
}

bool hooks_arm(void)
{
	struct courier *courier = &agent->courier;
	if (!courier_enter_loader(courier))
		return false;
	agent->patched = true;
	int loader_error = loader_hook_install(), thread_error = thread_hook_install();
	int error = loader_error ? loader_error : thread_error;
	if (error)
		remove_patches();
	else
		take_cut();
	loader_guard_leave(&courier->guard);
	if (error == EBUSY)
		courier_fail(
			courier, error,
			"glibc's hooks for debuggers hold a breakpoint or probe; remove it first",
			NULL);
	else if (error)
		courier_fail(courier, error, "it may not change its own code", NULL);
	return !error;
}

static void check_slots(void)
{
	if (loader_lock(SWEEP_TIMEOUT_MS))
		return;
	slots_update(&agent->wraps.sieve);
	loader_unlock();
}

void hooks_sweep(void)
{
	if (!agent->armed)
		return;
	// The child of a raw clone would find the loader's lock taken for good, so we need a cause.
	if (slots_may_be_overwritten())
		check_slots();
	runtimes_sweep();
	gpu_sweep();
	thread_hook_sweep();
	phase_hook_sweep();
	agent_lock();
	key_hook_sweep();
	agent_unlock();
}

void hooks_search(void)
{
	check_slots();
	hooks_sweep();
	if (agent->armed)
		thread_hook_find_strays();
}

bool hooks_undo(struct tool *tool)
{
	if (!tool->uses_loader)
		return true;
	if (loader_lock(UNDO_TIMEOUT_MS))
		return agent->exiting;
	wraps_undo(tool);
	following_update();
	tool_tables_undo(tool);
	probes_undo(tool);
	bindings_undo(tool);
	redirect_undo(tool);
	slots_update(&agent->wraps.sieve);
	tool->uses_loader = false;
	loader_unlock();
	return true;
}

static void forget_objects(void)
{
	agent->armed = false;
	agent->replay_gap = NULL;
	agent->follows_destructors = false;
	agent->lazy_slots.count = 0;
	agent->registry = (struct registry){ .hooks = &registry_hooks };
	arena_deinit(&agent->arena);
	dispatch_release_spent();
	arena_deinit(&agent->queue_arena);
}

bool hooks_disarm(void)
{
	if (!agent->patched)
		return true;
	if (!loader_guard_enter(&agent->courier.guard, DISARM_TIMEOUT_MS))
		return false;
	libraries_merge(LATT_UNKNOWN);
	runtimes_forget();
	wraps_remove_all();
	sites_close_all();
	libraries_release();
	agent_lock();
	forget_objects();
	agent_unlock();
	remove_patches();
	loader_guard_leave(&agent->courier.guard);
	return true;
}
