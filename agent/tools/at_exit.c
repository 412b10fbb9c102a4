#include "agent/tools/at_exit.h"

#include "agent/agent.h"
#include "agent/base/thread_state.h"
#include "agent/hooks/phase_hook.h"
#include "libattach/core/sys.h"

#define MAX_REMEMBERED_LIBRARIES 1024
// How long exit() waits for a latt_tool_fini() that has begun.
#define EXIT_FINI_PATIENCE_NS (10 * NS_PER_S)

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc's own name
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

uint64_t tools_due_at_exit(void)
{
	uint64_t places = 0;
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (agent->exiting && tool->state != TOOL_FREE &&
		    (agent->destructed || !tool->stays_for_destructors))
			places |= 1ULL << (tool - agent->tools);
	return places;
}

// A child of vfork() shares our state.
static bool can_await_exit(void)
{
	return agent->running && sys_getpid() == agent->pid && !agent_on_control_thread();
}

// The control thread does the work. This one may be in a signal handler and hold any lock, so its
// wait must have an end.
static void await_exit_of_tools(void)
{
	agent_wake_control_thread();
	int64_t start_ns = sys_now_ns(), patience_ns = EXIT_DRAIN_PATIENCE_NS;
	while (tools_due_at_exit() && sys_now_ns() - start_ns < patience_ns) {
		sys_sleep_ns(100 * NS_PER_US);
		if (tools_in_state(TOOL_FINISHING))
			patience_ns = EXIT_FINI_PATIENCE_NS;
	}
}

void tools_finish_at_exit(void *unused)
{
	if (!can_await_exit())
		return;
	phase_hook_advance(LATT_PHASE_EXITING);
	if (!atomic_exchange(&agent->exiting, true))
		await_exit_of_tools();
}

void tools_finish_after_destructors(void)
{
	if (can_await_exit() && !atomic_exchange(&agent->destructed, true))
		await_exit_of_tools();
}

// Exit handlers run newest first. One for each tool's library, made after that has loaded, puts
// latt_tool_fini() ahead of the library's own static destructors. They cannot be taken back.
void tools_finish_before_destructors_of(uint64_t library)
{
	static uint64_t covered[MAX_REMEMBERED_LIBRARIES];
	size_t i = 0;
	while (i < MAX_REMEMBERED_LIBRARIES - 1 && covered[i] && covered[i] != library)
		i++;
	if (covered[i] == library)
		return;
	__cxa_atexit(tools_finish_at_exit, NULL, NULL);
	covered[i] = library;
}

// The handlers that were made as the tools came in would follow every destructor. From glibc 2.18 a
// thread's own come before all of those, and so also before the static destructors of what main
// goes on to load.
void tools_finish_first_at_exit(void)
{
	int (*thread_atexit)(void (*)(void *), void *, void *) = (void *)agent->setup.thread_atexit;
	int saved_errno = *agent_errno();
	// Both allocate, through slots that tools have wrapped.
	thread_state_set_ours(true);
	__cxa_atexit(tools_finish_at_exit, NULL, NULL);
	if (thread_atexit)
		thread_atexit(tools_finish_at_exit, NULL, &agent);
	thread_state_set_ours(false);
	*agent_errno() = saved_errno;
}
