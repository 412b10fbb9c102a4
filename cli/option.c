#include "cli/option.h"

#include <string.h>

#include "cli/command.h"
#include "cli/quantity.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

static const char *parameter_of(const struct option_spec *spec)
{
	return spec->parameter ?: spec->name;
}

static enum exit_status put(struct command *command, const struct option_spec *spec,
			    struct json_object *value)
{
	bool again = json_member(command->request, parameter_of(spec));
	json_object_object_add(command->request, parameter_of(spec), value);
	return again && spec->if_twice
		       ? FAIL(EXIT_USAGE, "--%s is given twice; %s", spec->name, spec->if_twice)
		       : EXIT_DONE;
}

// The request holds the caller's bytes as they are: a path need not be UTF-8.
enum exit_status option_set(struct command *command, const struct option_spec *spec,
			    const char *text)
{
	return put(command, spec,
		   text ? json_object_new_string(text) : json_object_new_boolean(true));
}

static enum exit_status set_at_least(struct command *command, const struct option_spec *spec,
				     const char *text, int64_t least)
{
	int64_t number;
	if (!quantity_parse_count(text, &number) || number < least)
		return FAIL(EXIT_USAGE, "'%s' is not %s", text, spec->what ?: "a number; give one");
	return put(command, spec, json_int(number));
}

enum exit_status option_set_number(struct command *command, const struct option_spec *spec,
				   const char *text)
{
	return set_at_least(command, spec, text, 1);
}

enum exit_status option_set_count(struct command *command, const struct option_spec *spec,
				  const char *text)
{
	return set_at_least(command, spec, text, 0);
}

enum exit_status option_set_size(struct command *command, const struct option_spec *spec,
				 const char *text)
{
	int64_t bytes;
	if (!quantity_parse_size(text, &bytes))
		return FAIL(EXIT_USAGE,
			    "'%s' is not a size for --%s; write it as 4096, 512K or 64M", text,
			    spec->name);
	return put(command, spec, json_int(bytes));
}

enum exit_status option_read_time(const struct option_spec *spec, const char *text, int64_t *ms_ret)
{
	if (quantity_parse_duration(text, ms_ret))
		return EXIT_DONE;
	return FAIL(EXIT_USAGE, "'%s' is not a time for --%s; write it as 500ms, 10s or 2m", text,
		    spec->name);
}

enum exit_status option_set_time(struct command *command, const struct option_spec *spec,
				 const char *text)
{
	int64_t ms = 0;
	return option_read_time(spec, text, &ms)
		       ?: put(command, spec, json_int(LESSER(ms, INT32_MAX)));
}

struct json_object *option_append(struct json_object *object, const char *key, const char *text)
{
	struct json_object *item = json_object_new_string(text);
	json_object_array_add(
		json_member(object, key) ?: json_add(object, key, json_object_new_array()), item);
	return item;
}

void option_append_each(struct json_object *object, const char *key, const char *list)
{
	AUTO_FREE char *copy = text_format("%s", list);
	for (char *rest = copy; rest;)
		option_append(object, key, strsep(&rest, ","));
}

enum exit_status option_add(struct command *command, const struct option_spec *spec,
			    const char *text)
{
	option_append(command->request, parameter_of(spec), text);
	return EXIT_DONE;
}

enum exit_status option_add_each(struct command *command, const struct option_spec *spec,
				 const char *text)
{
	option_append_each(command->request, parameter_of(spec), text);
	return EXIT_DONE;
}
