// Stacks: each thread's frames, and what it waits for.
#include <stdlib.h>

#include "daemon/service/method.h"
#include "daemon/service/stuck_queues.h"
#include "proto/macros.h"

static void add_if_set(struct json_object *object, const char *key, bool set)
{
	if (set)
		json_add(object, key, json_object_new_boolean(true));
}

static struct json_object *json_from_frames(const struct latt_stack *stack)
{
	struct json_object *list = json_object_new_array();
	FOR_EACH (each, stack->frames, stack->frame_count) {
		const struct latt_frame *frame = *each;
		struct json_object *object = json_append_object(list);
		json_add(object, "pc", json_address(frame->pc));
		json_add(object, "function", json_text(frame->function));
		json_add(object, "library", json_text(frame->library));
		json_add(object, "offset",
			 frame->offset == LATT_UNKNOWN ? NULL
						       : json_address((uint64_t)frame->offset));
		json_add(object, "file", json_text(frame->file));
		json_add(object, "line", json_int(frame->line));
		add_if_set(object, "inlined", frame->inlined);
		add_if_set(object, "signal", frame->signal);
	}
	return list;
}

static struct json_object *json_from_wait(const struct latt_wait *wait)
{
	struct json_object *object = json_object_new_object();
	json_add(object, "call", json_text(wait->call));
	json_add(object, "kind", json_text(wait->kind));
	if (wait->address) {
		json_add(object, "address", json_address(wait->address));
		json_add(object, "symbol", json_text(wait->symbol));
		json_add(object, "owner", json_int(wait->owner));
	}
	if (wait->fd != LATT_UNKNOWN) {
		json_add(object, "fd", json_int(wait->fd));
		json_add(object, "file", json_text(wait->file));
	}
	return object;
}

// The threads of a group share one list of frames.
static void add_threads(struct json_object *reply, const struct latt_stacks *stacks)
{
	struct json_object *list = json_add(reply, "threads", json_object_new_array());
	AUTO_JSON struct json_object *groups = json_object_new_array();
	FOR_EACH (each, stacks->threads, stacks->thread_count) {
		const struct latt_stack *stack = *each;
		if (stack->group == json_count(groups))
			json_object_array_add(groups, json_from_frames(stack));
		struct json_object *object = json_append_object(list);
		json_add(object, "tid", json_int(stack->tid));
		json_add(object, "name", json_text(stack->name));
		json_add(object, "state", json_text(stack->state));
		json_add(object, "wait", stack->wait ? json_from_wait(stack->wait) : NULL);
		json_add(object, "group", json_int((int64_t)stack->group));
		json_add(object, "frames",
			 json_object_get(json_object_array_get_idx(groups, stack->group)));
		if (stack->incomplete)
			reply_add_gap(json_add(object, "incomplete", json_object_new_array()),
				      "frames", stack->incomplete);
	}
}

static void add_deadlocks(struct json_object *reply, const struct latt_stacks *stacks)
{
	struct json_object *list = json_add(reply, "deadlocks", json_object_new_array());
	FOR_EACH (deadlock, stacks->deadlocks, stacks->deadlock_count) {
		struct json_object *tids =
			json_add(json_append_object(list), "tids", json_object_new_array());
		FOR_EACH (tid, (*deadlock)->tids, (*deadlock)->tid_count)
			json_object_array_add(tids, json_int(*tid));
	}
}

static struct json_object *run(struct call *call)
{
	const struct latt_stacks_opts opts = { sizeof(opts), call->opts.flags,
					       call->opts.timeout_ms,
					       json_member_int(call->request, "thread") };
	struct latt_stacks *stacks;
	struct latt_error *error = latt_stacks(call->process, &opts, &stacks);
	if (error)
		return reply_from_error(error);
	struct json_object *reply = reply_create(call->process);
	add_threads(reply, stacks);
	add_deadlocks(reply, stacks);
	json_add(reply, "hold_ns", json_int(stacks->hold_ns));
	reply_add_gaps(reply, stacks->incomplete, stacks->incomplete_count);
	reply_add_stuck_queues(reply, call->process, stacks);
	latt_stacks_destroy(stacks);
	return reply;
}

METHOD(stacks) = {
	.name = "Stacks",
	.summary = "Unwinds a process's threads, and finds what they wait for.",
	.run = run,
	.parameters = {
		PARAMETERS_PROCESS,
		{ "thread", json_type_int },
		{ "consistent", json_type_boolean, .flag = LATT_STACKS_CONSISTENT },
		{ "no_stop", json_type_boolean, .flag = LATT_STACKS_NO_STOP },
		{ "brief", json_type_boolean, .flag = LATT_STACKS_BRIEF },
	},
	.returns = "pid: int, threads: []object, deadlocks: []object, hold_ns: int, incomplete: []object, stuck_queues: ?[]object",
};
