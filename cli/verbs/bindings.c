// `bindings`: where imports point.
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "proto/macros.h"

static const char *const states[] = {
	"bound", "lazy", "copied", "unresolved", "wrapped", "changed"
};

static const char *text_of(struct json_object *object, const char *key)
{
	return json_member_text(object, key) ?: "";
}

static bool is_in_state(struct json_object *binding, const char *state)
{
	return strcmp(text_of(binding, "state"), state) == 0;
}

// A table of virtual functions has many slots for one symbol.
static bool is_alike(struct json_object *a, struct json_object *b)
{
	static const char *const keys[] = { "symbol", "version", "state", "library", "target" };
	FOR_EACH (key, keys, ARRAY_SIZE(keys))
		if (strcmp(text_of(a, *key), text_of(b, *key)) != 0)
			return false;
	return true;
}

static void add_destination(struct table *table, struct json_object *binding)
{
	const char *library = basename(text_of(binding, "library"));
	const char *definer = basename(text_of(binding, "defined_in"));
	const char *target = json_member_text(binding, "target");
	const char *address = json_member_text(binding, "address");
	struct json_object *hides = json_member(binding, "hides");
	const char *hidden = json_count(hides)
				     ? json_object_get_string(json_object_array_get_idx(hides, 0))
				     : NULL;
	if (is_in_state(binding, "wrapped"))
		table_add_format(table, "our thunk, then %s", definer);
	else if (is_in_state(binding, "changed"))
		table_add_format(table, "%s%s%s",
				 target	   ? target
				 : address ? address
					   : "0",
				 *library ? " in " : "", library);
	else if (target)
		table_add_format(table, "%s in %s", target, library);
	else
		table_add(table, *library ? library : *definer ? definer : NULL);
	if (is_in_state(binding, "changed") && *definer)
		table_add_format(table, "%s", definer);
	else if (hidden && json_count(hides) > 1)
		table_add_format(table, "%s and %zu more", basename(hidden), json_count(hides) - 1);
	else
		table_add(table, hidden ? basename(hidden) : NULL);
}

static void print_summary(FILE *stream, struct json_object *library)
{
	struct json_object *bindings = json_member(library, "bindings");
	print_escaped(stream, text_of(library, "path"));
	if (json_member_int(library, "namespace"))
		fprintf(stream, " in namespace %ld", json_member_int(library, "namespace"));
	fprintf(stream, ": %ld %s", COUNTED(json_count(bindings), "slot", "slots"));
	FOR_EACH (state, states, ARRAY_SIZE(states)) {
		size_t count = 0;
		FOR_EACH_JSON (binding, bindings)
			count += is_in_state(binding, *state);
		if (count)
			fprintf(stream, ", %zu %s", count, *state);
	}
	fputc('\n', stream);
}

static void print_library(FILE *stream, struct json_object *library, bool all)
{
	print_summary(stream, library);
	struct table table =
		TABLE("SLOT", "ADDRESS", "STATE", "KIND", "LEADS TO", "INSTEAD OF", "SYMBOL");
	struct json_object *previous = NULL;
	FOR_EACH_JSON (binding, json_member(library, "bindings")) {
		if (!all && previous && is_alike(previous, binding))
			continue;
		previous = binding;
		table_add_member(&table, all ? binding : NULL, "slot");
		table_add_member(&table, all ? binding : NULL, "address");
		table_add_member(&table, binding, "state");
		table_add_member(&table, binding, "kind");
		add_destination(&table, binding);
		const char *version = text_of(binding, "version");
		table_add_format(&table, "%s%s%s", text_of(binding, "name"), *version ? "@" : "",
				 version);
	}
	table_finish(&table, stream, SIZE_MAX);
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	FOR_EACH_JSON (library, json_member(reply, "libraries")) {
		fputs(library_index ? "\n" : "", stream);
		print_library(stream, library, command->given & OPTION_ALL);
	}
	view_gaps(stream, reply);
}

VERB(bindings) = {
	.name = "bindings",
	.place = 60,
	.method = "Bindings",
	.usage = "PID [LIBRARY]",
	.summary = "Show where each import points, and who interposes it",
	.examples = "  lateattach bindings 4242\n"
		    "  lateattach bindings 4242 libssl | grep malloc\n",
	.options = OPTIONS_PROCESS | OPTION_ALL,
	.operand = "library",
	.print_text = view,
};
