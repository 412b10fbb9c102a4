// What has changed between two merged views. In a hang, those that have not moved matter most.
#include <string.h>

#include "cli/merge/parts.h"
#include "cli/views/views.h"

static void print_some(FILE *stream, struct json_object *group, const char *key, const char *words,
		       bool all)
{
	const char *text = json_member_text(group, key);
	if (!*text)
		return;
	fprintf(stream, "\n%s: ", words);
	view_set(stream, set_key_of(group), text, all);
	fputc('\n', stream);
}

static void print_change(FILE *stream, struct json_object *change, bool all)
{
	const char *key = set_key_of(change);
	fputs("  ", stream);
	view_set(stream, key, json_member_text(change, key), all);
	if (strcmp(json_member_text(change, "part"), "place") != 0) {
		print_known(stream, ", ", change, "part", "");
		print_known(stream, " ", change, "name", "");
	}
	fputs("\n    was ", stream);
	print_escaped(stream, json_member_text(change, "from") ?: "none");
	fputs("\n    now ", stream);
	print_escaped(stream, json_member_text(change, "to") ?: "none");
	fputc('\n', stream);
}

void view_compared(FILE *stream, struct json_object *reply, const struct command *command)
{
	bool all = command->given & OPTION_ALL;
	FOR_EACH_JSON (group, json_member(reply, "groups")) {
		fputs(group_index ? "\n" : "", stream);
		view_group_name(stream, group);
		fputc('\n', stream);
		print_some(stream, group, "unchanged", "unchanged", all);
		print_some(stream, group, "gone", "only in the earlier view", all);
		print_some(stream, group, "new", "only in the later view", all);
		struct json_object *changes = json_member(group, "changes");
		fputs(json_count(changes) ? "\nchanged:\n" : "", stream);
		FOR_EACH_JSON (change, changes)
			if (all || change_index < VIEW_MAX_ROWS)
				print_change(stream, change, all);
		if (!all && json_count(changes) > VIEW_MAX_ROWS)
			fprintf(stream, "  ... and %zu more; --all lists them\n",
				json_count(changes) - VIEW_MAX_ROWS);
	}
}
