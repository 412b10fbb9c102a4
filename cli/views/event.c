// One event as a line: when, what, and its fields as key=value.
#include <string.h>

#include "cli/views/views.h"
#include "proto/macros.h"
#include "proto/schema.h"

static int longest_name(void)
{
	static int longest;
	if (!longest)
		FOR_EACH (kind, schema_events, SCHEMA_KIND_LIMIT)
			longest = GREATER(longest, (int)strlen(kind->name ?: ""));
	return longest;
}

// These are shown in another way, or only in JSON.
static bool is_field(const char *key)
{
	static const char *const others[] = { "seq",	  "time_ns",	"pid",	"event",
					      "id",	  "replayed",	"tool", "fields",
					      "build_id", "incomplete", "gpu" };
	FOR_EACH (other, others, ARRAY_SIZE(others))
		if (strcmp(key, *other) == 0)
			return false;
	return true;
}

static void print_field(FILE *stream, const char *key, struct json_object *value)
{
	if (!value)
		return;
	fputc(' ', stream);
	print_escaped(stream, key);
	fputc('=', stream);
	print_escaped(stream, json_object_get_string(value));
}

// Only what falls short.
static void print_gpu_replay(FILE *stream, struct json_object *runtimes)
{
	json_object_object_foreach (runtimes, runtime, kinds) {
		if (!json_object_is_type(kinds, json_type_object))
			continue;
		json_object_object_foreach (kinds, kind, how) {
			char key[64];
			snprintf(key, sizeof(key), "%s.%s", runtime, kind);
			if (how && strcmp(json_object_get_string(how), "complete") != 0)
				print_field(stream, key, how);
		}
	}
}

void view_event(FILE *stream, struct json_object *event, bool with_pid)
{
	int64_t time_ns = json_member_int(event, "time_ns");
	bool replayed = json_member_int(event, "replayed");
	if (replayed || !json_member(event, "time_ns"))
		fprintf(stream, "%14s", replayed ? "replayed" : "-");
	else
		fprintf(stream, "%7lld.%06lld", time_ns / NS_PER_S, time_ns % NS_PER_S / NS_PER_US);

	if (with_pid)
		fprintf(stream, " %7ld", json_member_int(event, "pid"));
	const char *name = json_member_text(event, "event");
	fprintf(stream, "  %s", name);
	if (strcmp(name, "log") == 0 || strcmp(name, "record") == 0)
		print_field(stream, "tool", json_member(event, "tool"));
	if (json_member(event, "id"))
		fprintf(stream, "%*s #%-3s", GREATER(longest_name() - (int)strlen(name), 0), "",
			json_member_text(event, "id"));
	struct json_object *own = json_member(event, "fields");
	// A node's labels name its host too.
	bool repeats_host = json_object_equal(json_member(event, "host"), json_member(own, "host"));
	json_object_object_foreach (event, key, value)
		if (is_field(key) && !(repeats_host && strcmp(key, "host") == 0))
			print_field(stream, key, value);
	if (own) {
		json_object_object_foreach (own, own_key, own_value)
			print_field(stream, own_key, own_value);
	}
	if (json_object_is_type(json_member(event, "gpu"), json_type_object))
		print_gpu_replay(stream, json_member(event, "gpu"));
	FOR_EACH_JSON (gap, json_member(event, "incomplete"))
		print_field(stream, "incomplete", json_member(gap, "reason"));
	fputc('\n', stream);
}
