#include "daemon/service/table.h"

#include <string.h>

#include "libattach/base/tool_name.h"
#include "proto/varlink.h"

// The linker gathers what METHOD() defines.
extern const struct method *const methods[] __asm__("__start_methods");
extern const struct method *const methods_end[] __asm__("__stop_methods");

const struct method *method_find(const char *name)
{
	for (const struct method *const *each = methods; each < methods_end; each++)
		if (strcmp((*each)->name, name) == 0)
			return *each;
	return NULL;
}

static bool is_id(struct json_object *value)
{
	int64_t number = json_object_get_int64(value);
	return json_object_is_type(value, json_type_int) && number > 0 && number <= INT32_MAX;
}

static bool is_valid(struct json_object *value, const struct parameter *parameter)
{
	if (!json_object_is_type(value, parameter->type))
		return false;
	FOR_EACH_JSON (item, value)
		if (!(parameter->holds == HOLDS_IDS ? is_id : json_is_text)(item))
			return false;
	if (parameter->type != json_type_int)
		return parameter->type != json_type_string || json_is_text(value);
	return parameter->counts ? json_object_get_int64(value) >= 0 : is_id(value);
}

static const char *type_name(const struct parameter *parameter)
{
	enum json_type type = parameter->type;
	if (parameter->holds == HOLDS_IDS)
		return "[]int";
	return type == json_type_array	   ? "[]string"
	       : type == json_type_boolean ? "bool"
					   : json_type_to_name(type);
}

static struct json_object *invalid(const char *name, struct json_object *failure)
{
	json_add(failure, "parameter", json_text(name));
	return failure;
}

struct json_object *method_check(const struct method *method, struct json_object *request)
{
	const struct parameter *each;
	for (each = method->parameters; each->name; each++) {
		struct json_object *value = json_member(request, each->name);
		if (value ? !is_valid(value, each) : each->required)
			return invalid(each->name,
				       reply_failure(LATT_ERROR_INVALID,
						     "%s needs a valid %s for '%s'", method->name,
						     type_name(each), each->name));
	}
	json_object_object_foreach (request, key, unused) {
		(void)unused;
		for (each = method->parameters; each->name && strcmp(each->name, key) != 0;)
			each++;
		if (!each->name)
			return invalid(key,
				       reply_failure(LATT_ERROR_INVALID,
						     "%s takes no parameter '%.64s'; leave it out",
						     method->name, key));
	}
	return NULL;
}

bool method_streams_to_caller(const struct method *method, struct json_object *request)
{
	return strcmp(method->name, "Subscribe") == 0 ||
	       (method->traits & METHOD_STREAMS && !json_member_int(request, "keep") &&
		!json_member_int(request, "persist"));
}

static bool is_relative_path(struct json_object *value, const struct parameter *parameter)
{
	const char *text = json_is_text(value) ? json_object_get_string(value) : "";
	if (!parameter->holds || !*text || *text == '/')
		return false;
	return parameter->holds == HOLDS_PATHS || memchr(text, '/', tool_location_length(text));
}

struct json_object *method_find_relative_path(const struct method *method,
					      struct json_object *request)
{
	for (const struct parameter *each = method->parameters; each->name; each++) {
		struct json_object *value = json_member(request, each->name);
		if (is_relative_path(value, each))
			return value;
		FOR_EACH_JSON (item, value)
			if (is_relative_path(item, each))
				return item;
	}
	return NULL;
}

static void describe(FILE *stream, const struct method *method)
{
	fprintf(stream, "\n# %s\nmethod %s(", method->summary, method->name);
	for (const struct parameter *each = method->parameters; each->name; each++)
		fprintf(stream, "%s%s: %s%s", each == method->parameters ? "" : ", ", each->name,
			each->required ? "" : "?", type_name(each));
	fprintf(stream, ") -> (%s)\n", method->returns);
}

// The next by name, since the linker's order depends on the compiler.
static const struct method *method_after(const char *name)
{
	const struct method *next = NULL;
	for (const struct method *const *each = methods; each < methods_end; each++)
		if (strcmp((*each)->name, name) > 0 &&
		    (!next || strcmp((*each)->name, next->name) < 0))
			next = *each;
	return next;
}

char *method_describe_all(void)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return NULL;
	fputs("# Look into running processes, and run tools in them.\n"
	      "# A stream is a first reply, one with an `event` for each, and one with the `end`.\n"
	      "interface " VARLINK_INTERFACE "\n",
	      stream);
	for (const struct method *each = method_after(""); each; each = method_after(each->name))
		describe(stream, each);
	fputc('\n', stream);
	for (enum latt_error_code code = LATT_ERROR_SYSTEM; code <= LATT_ERROR_NOT_FOUND; code++)
		fprintf(stream, "error %s(message: string%s)\n", reply_error_name(code),
			code == LATT_ERROR_INVALID ? ", parameter: ?string" : "");
	fputs("error " SERVICE_OVER_QUOTA "(message: string)\n"
	      "error " SERVICE_BAD_MESSAGE "(message: string)\n",
	      stream);
	fclose(stream);
	return text;
}
