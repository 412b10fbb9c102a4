#include "daemon/service/reply.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

const char *reply_error_name(enum latt_error_code code)
{
	static const char *const names[] = {
		[LATT_ERROR_INVALID] = SERVICE_INVALID_PARAMETER,
		[LATT_ERROR_NO_PROCESS] = "NoProcess",
		[LATT_ERROR_PERMISSION] = "PermissionDenied",
		[LATT_ERROR_UNSUPPORTED] = "Unsupported",
		[LATT_ERROR_BUSY] = "Busy",
		[LATT_ERROR_UNSAFE] = "Unsafe",
		[LATT_ERROR_TIMEOUT] = "Timeout",
		[LATT_ERROR_LIBRARY] = "BadLibrary",
		[LATT_ERROR_NOT_FOUND] = "NotFound",
	};
	return code < ARRAY_SIZE(names) && names[code] ? names[code] : "System";
}

struct json_object *reply_create(const struct latt_process *process)
{
	struct json_object *reply = json_object_new_object();
	json_add(reply, "pid", json_int(latt_process_pid(process)));
	return reply;
}

__attribute__((format(printf, 2, 0))) static struct json_object *
make_failure(const char *name, const char *format, va_list arguments)
{
	char *message;
	if (vasprintf(&message, format, arguments) < 0)
		message = NULL;
	struct json_object *reply = json_object_new_object();
	json_add(reply, "error", json_text(name));
	json_add(reply, "message", json_text(message ? message : "out of memory"));
	free(message);
	return reply;
}

struct json_object *reply_failure(enum latt_error_code code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct json_object *reply = make_failure(reply_error_name(code), format, arguments);
	va_end(arguments);
	return reply;
}

struct json_object *reply_named_failure(const char *name, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct json_object *reply = make_failure(name, format, arguments);
	va_end(arguments);
	return reply;
}

bool reply_failed_with(struct json_object *reply, enum latt_error_code code)
{
	return service_failed(reply) &&
	       strcmp(json_member_text(reply, "error"), reply_error_name(code)) == 0;
}

struct json_object *reply_no_stream(int64_t id)
{
	return reply_failure(LATT_ERROR_NOT_FOUND, "you have no stream %ld; see what list shows",
			     id);
}

void reply_add_gap(struct json_object *list, const char *part, const char *reason)
{
	struct json_object *object = json_append_object(list);
	json_add(object, "part", json_text(part));
	json_add(object, "reason", json_text(reason));
}

void reply_add_gaps(struct json_object *reply, const struct latt_gap *const *gaps, size_t count)
{
	struct json_object *list = json_add(reply, "incomplete", json_object_new_array());
	FOR_EACH (gap, gaps, count)
		reply_add_gap(list, (*gap)->part, (*gap)->reason);
}

struct json_object *reply_from_error(struct latt_error *error)
{
	struct json_object *reply =
		reply_failure(latt_error_code(error), "%s", latt_error_message(error));
	latt_error_destroy(error);
	return reply;
}

void reply_add_check(struct json_object *reply, const struct latt_check *check)
{
	struct json_object *object = json_append_object(json_member(reply, "checks"));
	json_add(object, "name", json_text(check->name));
	json_add(object, "status", json_text(check->status));
	json_add(object, "detail", json_text(check->detail));
	json_add(object, "command", json_text(check->command));
}

struct json_object *json_from_origin(const struct latt_origin *origin)
{
	struct json_object *object = json_object_new_object();
	json_add(object, "host", json_text(origin->host));
	json_add(object, "job", json_text(origin->job));
	json_add(object, "step", json_text(origin->step));
	json_add(object, "rank", json_int(origin->rank));
	json_add(object, "size", json_int(origin->size));
	json_add(object, "pod", json_text(origin->pod));
	json_add(object, "container", json_text(origin->container));
	return object;
}
