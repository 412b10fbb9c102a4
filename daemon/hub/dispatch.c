#include "daemon/hub/dispatch.h"

#include <string.h>

#include "daemon/hub/introspection.h"
#include "daemon/hub/orders.h"
#include "daemon/hub/streams.h"
#include "daemon/service/reply.h"

static struct json_object *standard_failure(const char *name, const char *key, const char *value)
{
	struct json_object *failure = json_object_new_object();
	json_add(failure, "error", json_text(name));
	if (key)
		json_add(failure, key, json_text(value));
	return failure;
}

static struct json_object *no_such_method(const char *name)
{
	const char *dot = strrchr(name, '.');
	char interface[256];
	snprintf(interface, sizeof(interface), "%.*s", dot ? (int)(dot - name) : 0, name);
	if (dot && strcmp(interface, VARLINK_INTERFACE) != 0 &&
	    strcmp(interface, VARLINK_SERVICE) != 0)
		return standard_failure(VARLINK_SERVICE ".InterfaceNotFound", "interface",
					interface);
	return standard_failure(VARLINK_SERVICE ".MethodNotFound", "method", name);
}

// Returns the hub's own reply, or NULL if a worker is to give one.
static struct json_object *route(struct hub *hub, struct order *order,
				 const struct identity *identity)
{
	if (strcmp(order->method->name, "List") == 0)
		return streams_list(hub, identity);
	if (!order->method->run)
		return streams_pass_order(hub, order, identity);
	bool streams = method_streams_to_caller(order->method, order->parameters) ||
		       json_member_int(order->parameters, "persist");
	return streams ? streams_start(hub, order, identity)
		       : orders_give_for_target(hub, order, identity);
}

static struct json_object *serve(struct connection *connection, const struct method *method,
				 const struct varlink_call *call)
{
	struct json_object *reply = method_check(method, call->parameters);
	if (reply)
		return reply;
	struct json_object *relative = method_find_relative_path(method, call->parameters);
	if (relative)
		return reply_failure(LATT_ERROR_INVALID,
				     "the daemon does not share your working directory; make %s "
				     "absolute",
				     json_object_get_string(relative));
	if (method_streams_to_caller(method, call->parameters) && (!call->more || call->oneway))
		return standard_failure(VARLINK_SERVICE ".ExpectedMore", NULL, NULL);
	const struct ucred *who = &connection->peer.at_connect;
	struct order order = { .method = method,
			       .parameters = call->parameters,
			       .connection = connection,
			       .oneway = call->oneway,
			       .caller = who->pid,
			       .user = who->uid };
	struct identity identity;
	reply = peer_identify(connection->hub, &connection->peer, &identity);
	if (!reply) {
		reply = route(connection->hub, &order, &identity);
		identity_deinit(&identity);
	}
	if (service_failed(reply))
		orders_journal(&order, reply);
	return reply;
}

static struct json_object *answer(struct connection *connection, const struct varlink_call *call)
{
	static const char ours[] = VARLINK_INTERFACE ".";
	const struct method *method = strncmp(call->method, ours, strlen(ours)) == 0
					      ? method_find(call->method + strlen(ours))
					      : NULL;
	if (method)
		return serve(connection, method, call);
	if (strcmp(call->method, VARLINK_SERVICE ".GetInfo") == 0)
		return introspection_info();
	if (strcmp(call->method, VARLINK_SERVICE ".GetInterfaceDescription") != 0)
		return no_such_method(call->method);
	struct json_object *name = json_member(call->parameters, "interface");
	if (!json_is_text(name))
		return standard_failure(VARLINK_SERVICE ".InvalidParameter", "parameter",
					"interface");
	struct json_object *reply = introspection_describe(json_object_get_string(name));
	return reply ? reply
		     : standard_failure(VARLINK_SERVICE ".InterfaceNotFound", "interface",
					json_object_get_string(name));
}

void dispatch(struct connection *connection, struct json_object *message)
{
	struct varlink_call call = { 0 };
	const char *wrong = varlink_read_call(message, &call);
	struct json_object *reply =
		wrong ? reply_named_failure(
				SERVICE_BAD_MESSAGE,
				"the request's '%s' is not as Varlink has it, or is not "
				"supported; correct it",
				wrong)
		      : answer(connection, &call);
	if (reply && !call.oneway)
		connection_reply(connection, reply);
	else
		json_object_put(reply);
}
