#include "agent/wrap/call_hooks.h"

#include "agent/agent.h"
#include "agent/wrap/open_calls.h"
#include "cpu.h"

// The thread names the tool before it checks that the tool runs, and the control thread stops a
// tool before it looks for such threads. So one of the two sees the other.
static bool run(struct thread_state *state, struct open_call *open, bool entering)
{
	const struct link *link = open->link;
	struct tool *tool = link->tool;
	void *context = link->context;
	latt_call_hook *hook = entering ? link->action.enter : link->action.leave;
	state->tool = tool;
	if (link->serial != open->serial || (tool && !tool_is_live(tool)))
		return false;
	int *error = agent_errno(), saved = *error;
	if (hook)
		hook(tool ? tool->handle : NULL, &open->call, context);
	*error = saved;
	return true;
}

void call_hooks_leave(struct thread_state *state, struct open_call *open)
{
	if (open->link->action.leave)
		run(state, open, false);
}

void *call_hooks_enter(void *context, struct call_frame *frame)
{
	struct link *link = context;
	uint64_t serial = link->serial;
	struct thread_state *state =
		serial && agent->armed && cpu_pthread_self() != agent->control_thread
			? thread_state_get()
			: NULL;
	if (!state || state->ours || !open_calls_begin(state, frame))
		return link->next;
	struct open_call unfollowed, *open = open_calls_prepare(state, frame);
	bool can_follow = open && link->chain->special == SPECIAL_NOT;
	open = open ? open : &unfollowed;
	open->link = link;
	open->serial = serial;
	open->call.function = link->chain->key.name;
	open->call.caller = open_calls_real_address(frame->return_address);
	__builtin_memcpy(open->call.arguments, frame->arguments, sizeof(frame->arguments));
	open->call.result = open->call.data = 0;
	open->call.returned = false;
	open->call.tid = state->tid;
	open->call.function_data = &link->function_data;
	if (run(state, open, true) && link->action.leave &&
	    !(can_follow && open_calls_push(state, frame)))
		call_hooks_leave(state, open);
	open_calls_end(state);
	return link->next;
}
