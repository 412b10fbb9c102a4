// Threads as text: one by one, or alike ones together.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "proto/macros.h"

#define MAX_UNGROUPED 16
#define NAME_SIZE 256 // The kernel's 63 bytes, escaped.

struct group {
	struct json_object *first, *last;
	size_t count;
	bool names_differ;
	struct json_object *states; // A count for each.
};

static void print_each(FILE *stream, struct json_object *threads, bool all)
{
	struct table table =
		TABLE("TID", "NAME", "STATE", "ROLE", "PTHREAD", "STACK", "START ROUTINE");
	FOR_EACH_JSON (thread, threads) {
		static const char *const keys[] = { "tid", "name", "state", "role", "pthread" };
		FOR_EACH (key, keys, ARRAY_SIZE(keys))
			table_add_member(&table, thread, *key);
		struct json_object *stack = all ? json_member(thread, "stack") : NULL;
		if (stack)
			table_add_format(&table, "%s-%s", json_member_text(stack, "low"),
					 json_member_text(stack, "high"));
		else
			table_add(&table, NULL);
		table_add_function(&table, thread, "start_routine");
	}
	table_finish(&table, stream, SIZE_MAX);
}

static void add_values(struct table *table, struct json_object *thread, const char *list,
		       const char *id_key, const char *value_key)
{
	FOR_EACH_JSON (value, json_member(thread, list)) {
		table_add_member(table, thread, "tid");
		table_add_format(table, "%s %s", id_key, json_member_text(value, id_key));
		table_add_member(table, value, value_key);
	}
}

static void print_values(FILE *stream, struct json_object *threads)
{
	struct table table = TABLE("TID", "OF", "BLOCK OR VALUE");
	FOR_EACH_JSON (thread, threads) {
		add_values(&table, thread, "tls", "module", "address");
		add_values(&table, thread, "keys", "key", "value");
	}
	if (table.count)
		fputs("\nthreads' TLS blocks and key values:\n", stream);
	table_finish(&table, stream, SIZE_MAX);
}

// "worker-17" becomes "worker-*".
static void name_pattern(struct json_object *thread, char pattern[NAME_SIZE])
{
	const char *name = json_member_text(thread, "name");
	size_t length = 0;
	for (const char *at = name; at && *at && length < NAME_SIZE - 1; at++) {
		if (!isdigit((unsigned char)*at))
			pattern[length++] = *at;
		else if (!isdigit((unsigned char)at[1]))
			pattern[length++] = '*';
	}
	pattern[length] = '\0';
}

static bool same_member(struct json_object *a, struct json_object *b, const char *key)
{
	return json_object_equal(json_member(a, key), json_member(b, key));
}

static bool same_pattern(struct json_object *a, struct json_object *b)
{
	char pattern_a[NAME_SIZE], pattern_b[NAME_SIZE];
	name_pattern(a, pattern_a);
	name_pattern(b, pattern_b);
	return strcmp(pattern_a, pattern_b) == 0;
}

// Threads are alike if they agree in this and all that comes before it.
enum likeness {
	BY_ROLE,
	BY_START_ROUTINE,
	BY_NAME,
};

static bool are_alike(struct json_object *a, struct json_object *b, enum likeness likeness)
{
	return same_member(a, b, "role") &&
	       (likeness < BY_START_ROUTINE || same_member(a, b, "start_routine")) &&
	       (likeness < BY_NAME || same_pattern(a, b));
}

static void join(struct group *group, struct json_object *thread)
{
	if (!group->count++)
		*group = (struct group){ thread, thread, 1, false, json_object_new_object() };
	group->last = thread;
	group->names_differ |= !same_member(group->first, thread, "name");
	const char *state = json_member_text(thread, "state");
	state = state ? state : "unknown";
	json_object_object_add(group->states, state,
			       json_int(json_member_int(group->states, state) + 1));
}

// Returns false if there would be too many groups.
static bool form_groups(struct json_object *threads, enum likeness likeness, struct group *groups)
{
	FOR_EACH_JSON (thread, threads) {
		struct group *group = groups;
		while (group->count && !are_alike(group->first, thread, likeness))
			if (++group == groups + VIEW_MAX_ROWS)
				return false;
		join(group, thread);
	}
	return true;
}

static void add_states(struct table *table, const struct group *group)
{
	char text[256] = "";
	json_object_object_foreach (group->states, state, count) {
		size_t used = strlen(text);
		if (json_object_object_length(group->states) == 1)
			snprintf(text, sizeof(text), "%s", state);
		else
			snprintf(text + used, sizeof(text) - used, "%s%s %s", used ? ", " : "",
				 json_object_get_string(count), state);
	}
	table_add(table, text);
}

static void add_group(struct table *table, const struct group *group, enum likeness likeness)
{
	char pattern[NAME_SIZE] = "*";
	if (likeness == BY_NAME)
		name_pattern(group->first, pattern);
	table_add_format(table, "%zu", group->count);
	if (group->count == 1)
		table_add_member(table, group->first, "tid");
	else
		table_add_format(table, "%s%s%s", json_member_text(group->first, "tid"),
				 group->count == 2 ? ", " : "..",
				 json_member_text(group->last, "tid"));
	table_add(table, group->names_differ ? pattern : json_member_text(group->first, "name"));
	add_states(table, group);
	table_add_member(table, group->first, "role");
	if (likeness == BY_ROLE && group->count > 1)
		table_add(table, "*");
	else
		table_add_function(table, group->first, "start_routine");
}

// It takes the finest likeness that gives a table short enough to read.
static void print_groups(FILE *stream, struct json_object *threads)
{
	struct table table = TABLE("COUNT", "TIDS", "NAME", "STATE", "ROLE", "START ROUTINE");
	for (int likeness = BY_NAME; likeness >= BY_ROLE && !table.count; likeness--) {
		struct group groups[VIEW_MAX_ROWS] = { 0 };
		bool fits = form_groups(threads, likeness, groups);
		FOR_EACH (group, groups, VIEW_MAX_ROWS) {
			if (fits && group->count)
				add_group(&table, group, likeness);
			json_object_put(group->states);
		}
	}
	table_finish(&table, stream, SIZE_MAX);
}

void view_threads(FILE *stream, struct json_object *threads, bool all)
{
	bool grouped = !all && json_count(threads) > MAX_UNGROUPED;
	fprintf(stream, "\nthreads: %zu%s\n", json_count(threads),
		grouped ? ", alike ones together (--all lists each)" : "");
	if (grouped)
		print_groups(stream, threads);
	else
		print_each(stream, threads, all);
	if (all)
		print_values(stream, threads);
}
