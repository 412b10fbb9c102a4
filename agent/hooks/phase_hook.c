#include "agent/hooks/phase_hook.h"

#include <errno.h>

#include "agent/agent.h"
#include "agent/loader/libraries.h"
#include "agent/tools/at_exit.h"
#include "agent/tools/dispatch.h"
#include "arch/agent.h"
#include "libattach/core/gate.h"
#include "libattach/core/sys.h"
#include "libattach/core/thread_list.h"

// Not in the agent's state: a constructor may fork, and the child goes on to main.
static void *real_main;

// The registry holds the current phase, and so replays it.
static void enter(enum latt_phase phase, int64_t time_ns)
{
	if (phase <= agent->phase)
		return;
	agent->phase = phase;
	struct object *old = agent->registry.oldest[LATT_EVENT_PROCESS_PHASE];
	if (old)
		registry_remove(&agent->registry, old, time_ns);
	struct latt_event birth = { .kind = LATT_EVENT_PROCESS_PHASE,
				    .time_ns = time_ns,
				    .process_phase.name = schema_phase_name(phase) };
	registry_add(&agent->registry, &birth, 0);
}

void phase_hook_advance(enum latt_phase phase)
{
	if (!agent_lock_if_armed())
		return;
	enter(phase, sys_now_ns());
	dispatch_deliver_and_unlock();
}

static void on_gate_open(void)
{
	phase_hook_advance(LATT_PHASE_CONSTRUCTORS);
}

void phase_hook_cut(void)
{
	struct gate *gate = (struct gate *)agent->setup.gate;
	enum latt_phase phase = (enum latt_phase)agent->setup.phase;
	agent_lock();
	if (gate)
		gate->on_open = on_gate_open;
	if (gate && gate->stage == GATE_OPEN)
		phase = LATT_PHASE_CONSTRUCTORS;
	agent->phase = LATT_PHASE_UNKNOWN;
	enter(phase, LATT_UNKNOWN);
	agent_unlock();
	phase_hook_sweep();
}

static bool has_entered_main(void)
{
	const struct object *thread = agent->registry.oldest[LATT_EVENT_THREAD_START];
	while (thread && thread->birth.thread.tid != agent->pid)
		thread = thread->next;
	struct thread_entry entry;
	return thread &&
	       thread_entry_read(&own_memory, &agent->setup.layout, thread->identity, &entry) &&
	       entry.in_user_code;
}

void phase_hook_sweep(void)
{
	if (!agent_lock_if_armed())
		return;
	if (agent->phase == LATT_PHASE_CONSTRUCTORS && !real_main && has_entered_main())
		enter(LATT_PHASE_MAIN, LATT_UNKNOWN);
	agent_unlock();
}

int phase_hook_ask(struct latt_tool *handle)
{
	phase_hook_sweep();
	return tool_of_handle(handle) ? (int)agent->phase : -ESHUTDOWN;
}

static void *before_start_main(struct call_frame *frame, void *next)
{
	real_main = (void *)frame->arguments[0];
	frame->arguments[0] = (uint64_t)arch_main_entry;
	library_advance_program(LATT_LIBRARY_INITIALISING);
	return next;
}

void *on_main(void)
{
	if (agent->armed)
		tools_finish_first_at_exit();
	library_advance_program(LATT_LIBRARY_INITIALISED);
	phase_hook_advance(LATT_PHASE_MAIN);
	// The control thread puts a GPU runtime's wrappers in, and main() may call it at once.
	if (agent->armed)
		gpu_await_refresh();
	return real_main;
}

static void *before_exit(struct call_frame *frame, void *next)
{
	tools_finish_at_exit(NULL);
	return next;
}

void phase_hook_wrap(void)
{
	static struct wrap starts = {
		"__libc_start_main", NULL, { .step = before_start_main }, true
	};
	static struct wrap exits = { "exit", NULL, { .step = before_exit }, true };
	wraps_add_own(&starts);
	wraps_add_own(&exits);
}
