#include "agent/wrap/relays.h"

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/patch/closure.h"
#include "agent/wrap/open_calls.h"

struct relay {
	struct relay *older;
	void *_Atomic *variable;
	void *closure;
	struct link *_Atomic fallback;
};

static struct relay *newest;

static struct relay *find(void *_Atomic *variable)
{
	struct relay *relay = newest;
	while (relay && relay->variable != variable)
		relay = relay->older;
	return relay;
}

bool relays_exist(void *_Atomic *variable)
{
	return find(variable);
}

// Entries below this frame are of calls that were left by a jump.
static void *pass_on(void *context, struct call_frame *frame)
{
	const struct relay *relay = context;
	const struct thread_state *state = thread_state_peek();
	for (size_t depth = state ? state->depth : 0; depth; depth--) {
		const struct open_call *open = &state->calls[depth - 1];
		if (open->return_slot >= &frame->return_address &&
		    open->link->action.next == relay->variable)
			return open->link->next;
	}
	const struct link *fallback = relay->fallback;
	return fallback ? fallback->next : arch_return;
}

void *relays_get(struct link *link)
{
	struct relay *relay = find(link->action.next);
	if (!relay) {
		relay = lasting_allocate(sizeof(*relay));
		void *closure = relay ? closure_create(pass_on, relay) : NULL;
		if (!closure) {
			lasting_release(relay, sizeof(*relay));
			return NULL;
		}
		*relay = (struct relay){ newest, link->action.next, closure };
		newest = relay;
	}
	if (!relay->fallback)
		relay->fallback = link;
	return relay->closure;
}

void relays_forget(const struct link *link)
{
	struct relay *relay = link->action.next ? find(link->action.next) : NULL;
	if (relay && relay->fallback == link)
		relay->fallback = NULL;
}

// A call that cannot be noted passes the wrapper by, rather than risk its going on to another
// function.
void *relays_enter(void *context, struct call_frame *frame)
{
	struct link *link = context;
	struct thread_state *state = link->serial && agent->armed ? thread_state_get() : NULL;
	if (!state || !open_calls_begin(state, frame))
		return link->next;
	struct open_call *open = open_calls_prepare(state, frame);
	if (open) {
		open->link = link;
		open->serial = 0;
		open->call.caller = open_calls_real_address(frame->return_address);
	}
	bool noted = open && open_calls_push(state, frame);
	open_calls_end(state);
	return noted ? link->action.wrapper : link->next;
}
