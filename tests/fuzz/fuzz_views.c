// A reply may come from another node. Whatever it holds, its view ends, and sends no control
// character to the terminal.
#include <json_visit.h>

#include "cli/trace/fields.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "tests/fuzz/fuzz.h"

static void view_one_event(FILE *stream, struct json_object *event, const struct command *command)
{
	struct read_event read;
	if (fields_from_json(event, &read) && read.event.kind) // As the front checks it.
		view_event(stream, event, true);
}

static void view_calls(FILE *stream, struct json_object *rows, const struct command *command)
{
	view_times(stream, "call", rows, SIZE_MAX);
}

static void view_ps(FILE *stream, struct json_object *reply, const struct command *command)
{
	view_processes(stream, json_member(reply, "targets"));
}

static void view_doctor(FILE *stream, struct json_object *reply, const struct command *command)
{
	view_diagnosis(stream, reply);
}

extern const struct verb inspect_verb, stacks_verb, print_verb, bindings_verb, probes_verb,
	load_verb, attach_verb;

struct edit {
	uint64_t countdown;
	const char *value;
};

// NOLINTNEXTLINE(readability-non-const-parameter): json-c's type
static int edit_one(struct json_object *old, int flags, struct json_object *parent, const char *key,
		    size_t *index, void *context)
{
	struct edit *edit = context;
	if (flags || !parent || edit->countdown--)
		return JSON_C_VISIT_RETURN_CONTINUE;
	if (key)
		json_object_object_add(parent, key, json_tokener_parse(edit->value));
	else
		json_object_array_put_idx(parent, *index, json_tokener_parse(edit->value));
	return JSON_C_VISIT_RETURN_STOP;
}

// A letter, JSON, and after a NUL the values to spoil: changing bytes seldom leaves it JSON.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const values[] = {
		"null",
		"\"\\u001b[2J\"",
		"\"\"",
		"-9223372036854775807",
		"9223372036854775807",
		"0",
		"[null]",
		"{}",
		"[{}]",
	};
	// A seed begins with its view's letter.
	void (*const views[])(FILE *, struct json_object *, const struct command *) = {
		view_ps,
		inspect_verb.print_text,
		stacks_verb.print_text,
		print_verb.print_text,
		bindings_verb.print_text,
		probes_verb.print_text,
		view_doctor,
		load_verb.print_text,
		attach_verb.print_text,
		view_one_event,
		view_calls,
	};
	struct input input = { data, size };
	size_t view = (uint8_t)(input_number(&input, 1) - 'a') % ARRAY_SIZE(views);
	AUTO_FREE char *json = strndup((const char *)input.at, input.left), *text = NULL;
	AUTO_JSON struct json_object *reply = json_tokener_parse(json);
	input = (struct input){ input.at + strlen(json), input.left - strlen(json) };
	input_number(&input, 1);
	while (input.left) {
		uint64_t choice = input_number(&input, 2);
		struct edit edit = { choice % 512, values[choice / 512 % ARRAY_SIZE(values)] };
		json_c_visit(reply, 0, edit_one, &edit);
	}
	if (!json_object_is_type(reply,
				 views[view] == view_calls ? json_type_array : json_type_object))
		return 0;
	size_t length;
	FILE *stream = open_memstream(&text, &length);
	REQUIRE(stream);
	// Of these views, only attach's asks for its verb.
	struct command command = { .verb = &attach_verb };
	views[view](stream, reply, &command);
	command.given = OPTION_ALL;
	command.is_front = true;
	views[view](stream, reply, &command);
	REQUIRE(fclose(stream) == 0);
	FOR_EACH (byte, text, length)
		REQUIRE((unsigned char)*byte >= ' ' || *byte == '\n');
	return 0;
}
