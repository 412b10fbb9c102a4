#include <string.h>

#include "daemon/service/method.h"
#include "proto/macros.h"

#define MAX_PARAMETERS 6

// An int is positive and fits 31 bits. An array holds strings.
struct parameter {
	const char *name; // NULL ends the list.
	enum json_type type;
	bool required;
	uint32_t flag; // What a boolean stands for in struct latt_opts.
};

// clang-format off
#define PID { "pid", json_type_int, true }
#define TIMEOUT { "timeout_ms", json_type_int }
#define SECCOMP { "assume_seccomp_ok", json_type_boolean, false, LATT_ASSUME_SECCOMP_OK }

static const struct method {
	const char *name;
	struct json_object *(*run)(struct call *call);
	struct parameter parameters[MAX_PARAMETERS + 1];
} methods[] = {
	{ "Inspect", method_inspect, { PID, TIMEOUT, { "only", json_type_array } } },
	{ "Load", method_load, { PID, TIMEOUT, SECCOMP, { "path", json_type_string, true } } },
	{ "Attach", method_attach, { PID, TIMEOUT, SECCOMP, { "tools", json_type_array },
				     { "keep", json_type_boolean, false, LATT_KEEP },
				     { "exact", json_type_boolean, false, LATT_EXACT } } },
	{ "Detach", method_detach, { PID, TIMEOUT, { "tool", json_type_string } } },
	{ "Watch", method_watch, { PID, TIMEOUT, { "events", json_type_array },
				   { "via", json_type_string },
				   { "tree", json_type_boolean, false, LATT_TREE } } },
};
// clang-format on

static bool is_valid(struct json_object *value, enum json_type type)
{
	if (!json_object_is_type(value, type))
		return false;
	FOR_EACH_JSON (item, value)
		if (!json_object_is_type(item, json_type_string))
			return false;
	return type != json_type_int ||
	       (json_object_get_int64(value) > 0 && json_object_get_int64(value) <= INT32_MAX);
}

// Returns a failure, or NULL.
static struct json_object *read_request(const struct method *method, struct call *call)
{
	int known = 0;
	for (const struct parameter *each = method->parameters; each->name; each++) {
		struct json_object *value;
		known += json_object_object_get_ex(call->request, each->name, &value);
		if (value ? !is_valid(value, each->type) : each->required)
			return reply_failure(LATT_ERROR_INVALID, "%s needs a valid %s for '%s'",
					     method->name, json_type_to_name(each->type),
					     each->name);
		if (json_object_get_boolean(value))
			call->opts.flags |= each->flag;
	}
	if (known != json_object_object_length(call->request))
		return reply_failure(LATT_ERROR_INVALID,
				     "the request has a parameter that %s does not take",
				     method->name);
	call->opts.timeout_ms = (uint32_t)json_member_int(call->request, "timeout_ms");
	return NULL;
}

static struct json_object *run(const struct method *method, struct call *call)
{
	struct json_object *failure = read_request(method, call);
	if (failure)
		return failure;
	struct latt_error *error =
		latt_process_open((pid_t)json_member_int(call->request, "pid"), &call->process);
	return error ? reply_from_error(error) : method->run(call);
}

struct json_object *service_call(const char *method, struct json_object *request,
				 struct service_stream **stream_ret)
{
	struct call call = { request, .opts.size = sizeof(call.opts) };
	struct json_object *reply = NULL;
	FOR_EACH (each, methods, ARRAY_SIZE(methods))
		if (strcmp(each->name, method) == 0)
			reply = run(each, &call);
	latt_process_close(call.process);
	if (stream_ret)
		*stream_ret = call.stream;
	return reply ? reply : reply_failure(LATT_ERROR_INVALID, "there is no method %s", method);
}
