// Getting events to tools: at once on the thread that caused them, or through a queue that the
// control thread empties. An event goes to the subscriptions that exist at the instant when the
// registry changes, and a replay is the registry at the instant of subscribing. Both happen under
// the agent's lock, so each object reaches each subscription exactly once.
#pragma once

#include "agent/tools/tools.h"

// These need the agent's lock.

// The registry's `publish`. It only decides who gets the event.
void dispatch_publish(const struct latt_event *event);
// How a hook lets go of the lock: it then runs the callbacks for what it has published.
void dispatch_deliver_and_unlock(void);
// Releases the events that hooks have delivered.
void dispatch_release_spent(void);
// Tells every tool and client that events were lost.
void dispatch_loss(uint64_t count);
// Queues an event for one tool alone.
void dispatch_queue_for(struct tool *tool, const struct latt_event *event);
// Has the control thread deliver it, and what follows until the tool has caught up.
void dispatch_queue(struct tool *tool, const struct latt_event *event, uint64_t subscriptions);
// Queues a replay, and its end, for the subscriptions that have a bit in `subscriptions`.
void dispatch_queue_replay(struct tool *tool, uint64_t subscriptions);
struct latt_event dispatch_replay_end(void);
bool dispatch_defer(struct tool *tool, latt_deferred *function, void *context);
bool dispatch_is_drained(const struct tool *tool);
void dispatch_discard(struct tool *tool);

// These need no lock.

// Whether a tool subscribes to that kind just now.
bool dispatch_is_wanted(enum latt_event_kind kind);
// With the loader's lock: gives an event that is never replayed its time, and delivers it.
void dispatch_announce(struct latt_event *event);

// Around a tool's code, which the program must not notice: errno stays, and no cancellation acts.
struct callback_state {
	const struct libc_calls *libc;
	int saved_errno, cancel_state;
};
struct callback_state dispatch_begin_callbacks(void);
void dispatch_end_callbacks(struct callback_state state);

// The control thread calls these, without the lock.

// Runs the tool's queue up to the end of the first replay in it.
void dispatch_run_replay(struct tool *tool);
// Runs a share of what is queued, and sets agent->has_work if more is left.
void dispatch_run_queues(void);
