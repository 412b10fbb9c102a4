// `list`: the daemon's attachments and watches.
#include <ctype.h>
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"

static void print_option(FILE *stream, const char *key, struct json_object *value)
{
	if (!value ||
	    (json_object_is_type(value, json_type_boolean) && !json_object_get_boolean(value)))
		return;
	fprintf(stream, " %s", key);
	const char *separator = "=";
	FOR_EACH_JSON (item, value) {
		fprintf(stream, "%s%s", separator, json_object_get_string(item));
		separator = ",";
	}
	if (!json_object_is_type(value, json_type_array) &&
	    !json_object_is_type(value, json_type_boolean))
		fprintf(stream, "=%s", json_object_get_string(value));
}

// As in "attach tools=events exact".
static void add_what(struct table *table, struct json_object *entry)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		message_out_of_memory();
	fputs(json_member_text(entry, "method"), stream);
	struct json_object *parameters = json_member(entry, "parameters");
	json_object_object_foreach (parameters, key, value)
		if (strcmp(key, "pid") != 0 && strcmp(key, "birth") != 0 &&
		    strcmp(key, "persist") != 0)
			print_option(stream, key, value);
	if (fclose(stream) != 0)
		message_out_of_memory();
	*text = (char)tolower(*text);
	table_add(table, text);
}

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	struct json_object *streams = json_member(reply, "streams");
	if (!json_count(streams)) {
		fputs("streams: none\n", stream);
		return;
	}
	fprintf(stream, "streams: %zu\n", json_count(streams));
	struct table table = TABLE("ID", "PID", "UID", "STATE", "PERSIST", "RULE", "WHAT");
	FOR_EACH_JSON (entry, streams) {
		table_add_member(&table, entry, "id");
		table_add_member(&table, entry, "pid");
		table_add_member(&table, entry, "uid");
		table_add_member(&table, entry, "state");
		table_add(&table, json_member_int(entry, "persist") ? "yes" : "no");
		table_add_member(&table, entry, "rule");
		add_what(&table, entry);
	}
	table_finish(&table, stream, SIZE_MAX);
}

VERB(list) = {
	.name = "list",
	.place = 200,
	.method = "List",
	.usage = "",
	.summary = "Show the attachments and watches that the daemon holds for you",
	.examples = "  lateattach list\n"
		    "  lateattach list --json | jq '.streams[].id'\n",
	.print_text = view,
};
