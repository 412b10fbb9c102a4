#include "agent/tools/dispatch.h"

#include "agent/agent.h"
#include "agent/loader/libraries.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "proto/record.h"

// So that a flood of events cannot keep the control thread from its mailbox.
#define QUEUE_SHARE 256

// So that a slow tool cannot take much of the program's memory.
#define MAX_QUEUED_BYTES (ARENA_LIMIT / 4)

struct queued {
	struct queued *next;
	size_t size;
	struct tool *tool;
	union {
		uint64_t subscriptions; // An event: who gets `record`.
		latt_deferred *function;
	};
	void *context;
	unsigned char record[];
};

static struct queued *push(struct queue *queue, struct tool *tool, size_t record_size)
{
	size_t size = sizeof(struct queued) + record_size;
	bool fits = queue == &agent->due || agent->queued_bytes + size <= MAX_QUEUED_BYTES;
	struct queued *item = fits ? arena_allocate(&agent->queue_arena, size) : NULL;
	if (!item)
		return NULL;
	agent->queued_bytes += size;
	*item = (struct queued){ .size = size, .tool = tool };
	*(queue->first ? &queue->last->next : &queue->first) = item;
	queue->last = item;
	return item;
}

static struct queued *pop(struct queue *queue)
{
	struct queued *item = queue->first;
	if (item)
		queue->first = item->next;
	return item;
}

static void release(struct queued *item)
{
	agent->queued_bytes -= item->size;
	arena_release(&agent->queue_arena, item, item->size);
}

static void count_loss(struct tool *tool, uint64_t count)
{
	tool->lost += count;
	attachment_count_loss(tool->attachment, count);
	agent_wake_control_thread();
}

static bool push_event(struct queue *queue, struct tool *tool, const struct latt_event *event,
		       uint64_t subscriptions)
{
	size_t size = record_size(event);
	struct queued *item = push(queue, tool, size);
	if (!item) {
		count_loss(tool, 1);
		return false;
	}
	item->subscriptions = subscriptions;
	record_encode(event, &(struct record_space){ .first = item->record, .first_size = size });
	return true;
}

static void read_event(const struct queued *item, struct latt_event *ret)
{
	record_decode(item->record, item->size - sizeof(*item), NULL, ret);
}

void dispatch_queue(struct tool *tool, const struct latt_event *event, uint64_t subscriptions)
{
	push_event(&tool->events, tool, event, subscriptions);
	tool->queueing = true;
	agent_wake_control_thread();
}

static uint64_t subscribers_of(const struct tool *tool, const struct latt_event *event)
{
	return event->ours && !(tool->info.flags & LATT_TOOL_SEES_OURS)
		       ? 0
		       : tool->subscribers[event->kind];
}

void dispatch_queue_for(struct tool *tool, const struct latt_event *event)
{
	if (subscribers_of(tool, event))
		dispatch_queue(tool, event, subscribers_of(tool, event));
}

struct callback_state dispatch_begin_callbacks(void)
{
	struct callback_state state = { agent->courier.guard.libc };
	state.saved_errno = *state.libc->errno_location();
	state.libc->pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
	return state;
}

void dispatch_end_callbacks(struct callback_state state)
{
	*state.libc->errno_location() = state.saved_errno;
	state.libc->pthread_setcancelstate(state.cancel_state, NULL);
}

static void call(struct tool *tool, const struct latt_event *event, uint64_t subscriptions)
{
	struct callback_state state = dispatch_begin_callbacks();
	for (; subscriptions && agent->running; subscriptions &= subscriptions - 1) {
		const struct subscription *each =
			&tool->subscriptions[__builtin_ctzll(subscriptions)];
		each->callback(tool->handle, event, each->context);
	}
	dispatch_end_callbacks(state);
}

void dispatch_publish(const struct latt_event *event)
{
	if (event->kind == LATT_EVENT_LOST) {
		dispatch_loss((uint64_t)event->lost.count);
		return;
	}
	FOR_EACH_TOOL_IN_ORDER (tool) {
		uint64_t subscriptions =
			tool->state == TOOL_RUNNING ? subscribers_of(tool, event) : 0;
		if (!subscriptions)
			continue;
		// An event with no time was found afterwards, by a thread that did not cause it.
		// The queue keeps the object's next event from overtaking it.
		if (tool->queueing || event->time_ns == LATT_UNKNOWN)
			dispatch_queue(tool, event, subscriptions);
		else if (push_event(&agent->due, tool, event, subscriptions))
			tool->calls++;
	}
}

void dispatch_release_spent(void)
{
	struct queue spent = { agent->spent ? atomic_exchange(&agent->spent, NULL) : NULL };
	for (struct queued *item; (item = pop(&spent));)
		release(item);
}

// Taking the lock again would cost two system calls, so the events are left to its next holder.
void dispatch_deliver_and_unlock(void)
{
	struct queue due = agent->due;
	agent->due.first = NULL;
	dispatch_release_spent();
	agent_unlock();
	// A callback or a signal handler may fork, and the child then comes back here.
	for (struct queued *item; agent->running && (item = pop(&due));) {
		struct tool *tool = item->tool;
		struct latt_event event;
		read_event(item, &event);
		call(tool, &event, item->subscriptions);
		if (!agent->running)
			return;
		item->next = agent->spent;
		while (!atomic_compare_exchange_weak(&agent->spent, &item->next, item))
			continue;
		tool->calls--;
	}
}

bool dispatch_is_wanted(enum latt_event_kind kind)
{
	FOR_EACH_TOOL_IN_ORDER (tool)
		if (tool->state == TOOL_RUNNING && tool->subscribers[kind])
			return true;
	return false;
}

// No replay has this event, so it needs our lock only to be queued. The loader's lock is what a
// stopped tool waits for.
void dispatch_announce(struct latt_event *event)
{
	event->time_ns = sys_now_ns();
	FOR_EACH_TOOL_IN_ORDER (tool) {
		uint64_t subscriptions =
			tool->state == TOOL_RUNNING ? subscribers_of(tool, event) : 0;
		if (subscriptions && !tool->queueing) {
			call(tool, event, subscriptions);
		} else if (subscriptions && agent_lock_if_armed()) {
			dispatch_queue(tool, event, subscriptions);
			agent_unlock();
		}
	}
}

void dispatch_loss(uint64_t count)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool->state == TOOL_RUNNING)
			count_loss(tool, count);
}

struct replay {
	struct tool *tool;
	uint64_t subscriptions;
};

static void queue_replayed(void *context, const struct latt_event *event)
{
	const struct replay *replay = context;
	uint64_t subscriptions = subscribers_of(replay->tool, event) & replay->subscriptions;
	if (subscriptions)
		dispatch_queue(replay->tool, event, subscriptions);
}

struct latt_event dispatch_replay_end(void)
{
	const char *gap =
		agent->registry.overflowed ? "the agent ran out of memory" : agent->replay_gap;
	return (struct latt_event){ .kind = LATT_EVENT_REPLAY_END,
				    .time_ns = sys_now_ns(),
				    .replay_end = { .incomplete = gap, .gpu = gpu_replay_text() } };
}

void dispatch_queue_replay(struct tool *tool, uint64_t subscriptions)
{
	struct replay replay = { tool, subscriptions };
	for (size_t kind = 0; kind < SCHEMA_KIND_LIMIT; kind++) {
		registry_replay_kind(&agent->registry, kind, queue_replayed, &replay);
		if (kind == LATT_EVENT_TLS_MODULE)
			libraries_replay(queue_replayed, &replay);
	}
	struct latt_event end = dispatch_replay_end();
	dispatch_queue(tool, &end, tool->subscribers[LATT_EVENT_REPLAY_END]);
}

bool dispatch_defer(struct tool *tool, latt_deferred *function, void *context)
{
	struct queued *item = push(&tool->deferred, tool, 0);
	if (item) {
		item->function = function;
		item->context = context;
		agent_wake_control_thread();
	}
	return item;
}

bool dispatch_is_drained(const struct tool *tool)
{
	return !tool->calls && passing_is_drained(tool) && !tool->events.first &&
	       !tool->deferred.first && !tool->lost;
}

void dispatch_discard(struct tool *tool)
{
	for (struct queued *item; (item = pop(&tool->events)) || (item = pop(&tool->deferred));)
		release(item);
}

static void leave_lock_for(struct tool *tool)
{
	tool->calls++;
	agent_unlock();
}

static void retake_lock_for(struct tool *tool)
{
	agent_lock();
	tool->calls--;
}

// Returns the event's kind, or 0 if there was none. The tool goes live only here, with the lock
// held and the last queued callback over, so no live event can overtake a queued one.
static enum latt_event_kind run_event(struct tool *tool)
{
	struct latt_event event = { .kind = LATT_EVENT_LOST, .lost.count = (int64_t)tool->lost };
	uint64_t subscriptions = tool->subscribers[LATT_EVENT_LOST];
	struct queued *item = pop(&tool->events);
	if (item) {
		read_event(item, &event);
		subscriptions = item->subscriptions;
	} else if (tool->lost) {
		event.time_ns = sys_now_ns();
		tool->lost = 0;
	} else {
		tool->queueing = false;
		return 0;
	}
	leave_lock_for(tool);
	call(tool, &event, subscriptions);
	retake_lock_for(tool);
	if (item)
		release(item);
	return event.kind;
}

static bool run_deferred(struct tool *tool)
{
	struct queued *item = tool->state == TOOL_ADDED ? NULL : pop(&tool->deferred);
	if (!item)
		return false;
	leave_lock_for(tool);
	item->function(tool->handle, item->context);
	retake_lock_for(tool);
	release(item);
	return true;
}

void dispatch_run_replay(struct tool *tool)
{
	agent_lock();
	enum latt_event_kind kind;
	do
		kind = run_event(tool);
	while (kind && kind != LATT_EVENT_REPLAY_END);
	agent->has_work = true;
	agent_unlock();
}

void dispatch_run_queues(void)
{
	agent_lock();
	FOR_EACH_TOOL_IN_ORDER (tool) {
		int share = QUEUE_SHARE;
		for (bool more = tool->state != TOOL_FREE; more && share; share--) {
			more = run_event(tool);
			more |= run_deferred(tool);
		}
		if (!share)
			agent->has_work = true;
	}
	dispatch_release_spent();
	// What a large replay or a burst took is given back.
	if (!agent->queued_bytes && agent->queue_arena.mapped > ARENA_CHUNK_SIZE)
		arena_deinit(&agent->queue_arena);
	agent_unlock();
}
