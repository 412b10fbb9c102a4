#include "agent/tools/passing.h"

#include "agent/agent.h"
#include "agent/hooks/hooks.h"
#include "agent/runtimes/following.h"
#include "agent/tools/dispatch.h"

static struct passing_place *place_of(const struct tool *tool)
{
	return &agent->passing.places[tool - agent->tools];
}

// Any other must not overtake the birth of an object that it names. These must not wait behind
// one: the control thread might never catch up with them.
static bool stands_alone(enum latt_event_kind kind)
{
	return schema_events[kind].stands_alone || following_serves(kind);
}

static bool put_off(struct tool *tool, const struct latt_event *event)
{
	if (!tool->queueing ||
	    (stands_alone(event->kind) && event->id >= place_of(tool)->first_live_id))
		return false;
	if (!agent_lock_if_armed())
		return true;
	bool queueing = tool->queueing;
	if (queueing && tool->state == TOOL_RUNNING && event->id >= place_of(tool)->first_id)
		dispatch_queue(tool, event, tool->subscribers[event->kind]);
	agent_unlock();
	return queueing;
}

static void deliver(struct tool *tool, const struct latt_event *event)
{
	struct passing_place *place = place_of(tool);
	place->calls++;
	if (tool->state == TOOL_RUNNING && !put_off(tool, event) && event->id >= place->first_id)
		for (uint64_t left = tool->subscribers[event->kind]; left; left &= left - 1) {
			const struct subscription *each =
				&tool->subscriptions[__builtin_ctzll(left)];
			each->callback(tool->handle, event, each->context);
		}
	place->calls--;
}

// Ranks may change meanwhile. That can upset the order, but each tool still comes once.
void passing_publish(const struct latt_event *event)
{
	int *error = agent_errno(), saved_error = *error;
	for (uint32_t left = agent->passing.listeners[event->kind]; left;) {
		int first = __builtin_ctz(left);
		for (uint32_t others = left & (left - 1); others; others &= others - 1)
			if (agent->tools[__builtin_ctz(others)].rank < agent->tools[first].rank)
				first = __builtin_ctz(others);
		left &= ~(1U << first);
		deliver(&agent->tools[first], event);
	}
	*error = saved_error;
}

void passing_update(const struct tool *tool)
{
	uint32_t bit = 1U << (tool - agent->tools);
	for (size_t kind = 0; kind < SCHEMA_KIND_LIMIT; kind++) {
		if (tool->state == TOOL_RUNNING && tool->subscribers[kind])
			agent->passing.listeners[kind] |= bit;
		else
			agent->passing.listeners[kind] &= ~bit;
	}
}

// A thread that sees the tool listening also sees it queueing, and so waits for our lock.
void passing_admit(const struct tool *tool)
{
	place_of(tool)->first_live_id = UINT64_MAX;
	passing_update(tool);
	place_of(tool)->first_id = hooks_new_id();
}

void passing_go_live(const struct tool *tool)
{
	place_of(tool)->first_live_id = hooks_new_id();
}

bool passing_is_drained(const struct tool *tool)
{
	return !place_of(tool)->calls;
}
