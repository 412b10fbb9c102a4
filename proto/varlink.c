#include "proto/varlink.h"

#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"
#include "proto/strings.h"

void varlink_inbox_deinit(struct varlink_inbox *inbox)
{
	free(inbox->data);
	*inbox = (struct varlink_inbox){ inbox->limit, .max_depth = inbox->max_depth };
}

bool varlink_inbox_add(struct varlink_inbox *inbox, const void *bytes, size_t size)
{
	if (inbox->start) {
		memmove(inbox->data, inbox->data + inbox->start, inbox->end - inbox->start);
		inbox->scanned -= inbox->start;
		inbox->end -= inbox->start;
		inbox->start = 0;
	}
	if (size > inbox->capacity - inbox->end) {
		size_t capacity =
			GREATER(inbox->end + size, LESSER(2 * inbox->capacity, inbox->limit));
		char *data = realloc(inbox->data, capacity);
		if (!data)
			return false;
		inbox->data = data;
		inbox->capacity = capacity;
	}
	if (size)
		memcpy(inbox->data + inbox->end, bytes, size);
	inbox->end += size;
	return true;
}

bool varlink_inbox_is_empty(const struct varlink_inbox *inbox)
{
	return inbox->start == inbox->end;
}

static struct json_object *parse_object(const char *text, size_t length, int max_depth)
{
	struct json_tokener *tokener = length < INT32_MAX ? json_tokener_new_ex(max_depth) : NULL;
	if (!tokener)
		return NULL;
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	struct json_object *object = json_tokener_parse_ex(tokener, text, (int)length + 1);
	json_tokener_free(tokener);
	if (json_object_is_type(object, json_type_object))
		return object;
	json_object_put(object);
	return NULL;
}

enum varlink_taken varlink_inbox_take(struct varlink_inbox *inbox, struct json_object **ret)
{
	const char *end = inbox->scanned < inbox->end ? memchr(inbox->data + inbox->scanned, '\0',
							       inbox->end - inbox->scanned)
						      : NULL;
	inbox->scanned = end ? (size_t)(end - inbox->data) : inbox->end;
	size_t length = inbox->scanned - inbox->start;
	if (length > inbox->limit)
		return VARLINK_TOO_LONG;
	if (!end)
		return VARLINK_INCOMPLETE;
	*ret = parse_object(inbox->data + inbox->start, length,
			    inbox->max_depth ?: VARLINK_MAX_DEPTH);
	inbox->start = ++inbox->scanned;
	return *ret ? VARLINK_MESSAGE : VARLINK_MALFORMED;
}

static bool is_absent_or(struct json_object *message, const char *key, enum json_type type)
{
	struct json_object *value = json_member(message, key);
	return !value || json_object_is_type(value, type);
}

const char *varlink_read_call(struct json_object *message, struct varlink_call *ret)
{
	struct json_object *method = json_member(message, "method");
	if (!json_is_text(method))
		return "method";
	if (!is_absent_or(message, "parameters", json_type_object))
		return "parameters";
	if (!is_absent_or(message, "more", json_type_boolean))
		return "more";
	if (!is_absent_or(message, "oneway", json_type_boolean))
		return "oneway";
	if (json_object_get_boolean(json_member(message, "upgrade")))
		return "upgrade";
	if (!json_member(message, "parameters"))
		json_object_object_add(message, "parameters", json_object_new_object());
	*ret = (struct varlink_call){ json_object_get_string(method),
				      json_member(message, "parameters"),
				      json_member_int(message, "more"),
				      json_member_int(message, "oneway") };
	return ret->parameters ? NULL : "parameters";
}

void varlink_print_reply(FILE *stream, struct json_object *reply, bool continues)
{
	const char *error = json_member_text(reply, "error");
	AUTO_JSON struct json_object *details = error ? json_object_new_object() : NULL;
	fputc('{', stream);
	if (error) {
		fprintf(stream, "\"error\":\"%s%s\",",
			strchr(error, '.') ? "" : VARLINK_INTERFACE ".", error);
		json_object_object_foreach (reply, key, value)
			if (strcmp(key, "error") != 0)
				json_add(details, key, json_object_get(value));
	} else if (continues) {
		fputs("\"continues\":true,", stream);
	}
	fputs("\"parameters\":", stream);
	json_print_bare(error ? details : reply, stream);
	fwrite("}", 1, sizeof("}"), stream);
}

struct json_object *varlink_read_reply(struct json_object *message, bool *continues_ret)
{
	static const char ours[] = VARLINK_INTERFACE ".";
	struct json_object *reply = json_member(message, "parameters");
	const char *error = json_member_text(message, "error");
	if (reply ? !json_object_is_type(reply, json_type_object) : !error)
		return NULL;
	reply = reply ? json_object_get(reply) : json_object_new_object();
	*continues_ret = !error && json_member_int(message, "continues");
	if (error && has_prefix(error, ours))
		error += strlen(ours);
	if (error && reply)
		json_object_object_add(reply, "error", json_object_new_string(error));
	return reply;
}
