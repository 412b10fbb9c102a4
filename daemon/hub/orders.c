#include "daemon/hub/orders.h"

#include <string.h>

#include "daemon/control.h"
#include "daemon/hub/connection.h"
#include "daemon/hub/journal.h"
#include "daemon/rules/rules.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"

static struct json_object *message_of(const struct order *order)
{
	struct json_object *message = json_object_new_object();
	json_add(message, "call", json_int(order->call));
	json_add(message, "method", json_text(order->method->name));
	json_add(message, "parameters", json_object_get(order->parameters));
	json_add(message, "stream", json_int(order->stream));
	json_add(message, "first_seq", json_int(order->first_seq));
	json_add(message, "restore", json_object_new_boolean(order->restore));
	return message;
}

struct json_object *orders_give(struct worker *worker, const struct order *given)
{
	struct order *order = malloc(sizeof(*order));
	if (!order)
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	*order = *given;
	order->call = ++worker->hub->last_call;
	order->worker = worker;
	AUTO_JSON struct json_object *message = message_of(order);
	int client = order->connection && !order->oneway ? order->connection->fd : -1;
	if (!control_send(worker->control, message, client, MSG_DONTWAIT)) {
		free(order);
		return reply_failure(
			LATT_ERROR_BUSY,
			"the daemon's worker for process %d takes no calls now (%s); try again",
			worker->target, strerror(errno));
	}
	json_object_get(order->parameters);
	order->rule = order->rule ? strdup(order->rule) : NULL;
	LIST_INSERT_HEAD(&worker->hub->orders, order, link);
	worker_hold(worker);
	if (order->connection)
		connection_lend(order->connection);
	return NULL;
}

struct json_object *orders_give_for_target(struct hub *hub, const struct order *order,
					   const struct identity *identity)
{
	struct worker *worker;
	// A call that is about no process goes to the worker for the caller itself.
	pid_t pid = (pid_t)json_member_int(order->parameters, "pid") ?: order->caller;
	struct json_object *failure = workers_get(hub, identity, pid, &worker);
	return failure ? failure : orders_give(worker, order);
}

void orders_journal(const struct order *order, struct json_object *reply)
{
	AUTO_JSON struct json_object *code = method_code(order->method, order->parameters);
	struct journal_fields fields = {
		order->caller,
		order->user,
		order->method->name,
		(pid_t)json_member_int(order->parameters, "pid"),
		code ? json_object_to_json_string_ext(code, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL,
		order->rule,
	};
	bool loaded = code && !order->restore;
	if (service_failed(reply) && order->restore)
		journal(LOG_NOTICE, &fields, "stream %ld is not to be had again: %s", order->stream,
			json_member_text(reply, "message"));
	else if (service_failed(reply))
		journal_refusal(&fields, reply);
	else if (loaded && order->rule)
		journal(LOG_INFO, &fields, "loaded %s into process %d for rule %s", fields.code,
			fields.target, order->rule);
	else if (loaded)
		journal(LOG_INFO, &fields, "loaded %s into process %d for user %u (pid %d)",
			fields.code, fields.target, order->user, order->caller);
}

static void finish(struct order *order, bool broken)
{
	LIST_REMOVE(order, link);
	if (order->connection)
		connection_take_back(order->connection, broken);
	order->worker->finishing -= order->finishing;
	worker_release(order->worker);
	json_object_put(order->parameters);
	free(order->rule);
	free(order);
}

void orders_take_news(struct worker *worker, struct json_object *message)
{
	int64_t call = json_member_int(message, "call");
	struct order *order;
	LIST_FOREACH (order, &worker->hub->orders, link)
		if (order->worker == worker && order->call == call)
			break;
	if (order && json_member(message, "done")) {
		finish(order, json_member_int(message, "broken"));
	} else if (order && json_member(message, "last")) {
		worker->finishing += !order->finishing;
		order->finishing = true;
	} else if (order && !order->answered) {
		order->answered = true;
		orders_journal(order, message);
		if (order->rule && json_member_text(message, "error"))
			rules_take_failure(order, json_member_text(message, "error"));
	}
}

// It may have been in the middle of a reply, so its clients can only be hung up on.
void orders_abandon(struct worker *worker)
{
	for (struct order *order = LIST_FIRST(&worker->hub->orders), *next; order; order = next) {
		next = LIST_NEXT(order, link);
		if (order->worker != worker)
			continue;
		AUTO_JSON struct json_object *failure = reply_failure(
			LATT_ERROR_SYSTEM, "its worker died, perhaps when it was half done");
		if (!order->answered && order->method->code)
			orders_journal(order, failure);
		finish(order, true);
	}
}
