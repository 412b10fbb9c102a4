// Merged views as text: what stands out comes first, and then the tree or what differs.
#include <string.h>

#include "cli/merge/frame.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

// Unless --all is given.
#define MAX_FINDINGS 10
#define MAX_FORKS 12
#define MAX_SET_TEXT 48

#define MAX_INDENT 60

struct view {
	FILE *stream;
	struct json_object *group;
	const char *key; // Of its sets.
	bool all;
};

static uint32_t size_of(const struct view *view, struct json_object *object)
{
	AUTO_RANGES struct ranges set = { 0 };
	set_read(object, view->key, &set);
	return ranges_size(&set);
}

void view_set(FILE *stream, const char *key, const char *text, bool all)
{
	AUTO_RANGES struct ranges set = { 0 };
	ranges_parse(&set, text);
	uint32_t size = ranges_size(&set);
	if (size <= 1) {
		fprintf(stream, size ? "%.*s %s" : "no %.*s", (int)strlen(key) - 1, key, text);
		return;
	}
	const char *cut =
		all || strlen(text) <= MAX_SET_TEXT ? NULL : memrchr(text, ',', MAX_SET_TEXT);
	fprintf(stream, "%u %s (%.*s%s)", size, key,
		(int)(cut ? (size_t)(cut - text) : strlen(text)), text, cut ? ",..." : "");
}

static void print_set(const struct view *view, struct json_object *object)
{
	view_set(view->stream, view->key, json_member_text(object, view->key), view->all);
}

void view_group_name(FILE *stream, struct json_object *group)
{
	bool is_job = json_member(group, set_key(true));
	if (is_job && !json_member(group, "job"))
		fputs("a job", stream);
	print_known(stream, "job ", group, "job", "");
	print_known(stream, ", step ", group, "step", "");
	if (!is_job)
		fputs("processes", stream);
	print_known(stream, " on ", group, "host", "");
}

// Where to look next, for a single rank.
static void print_whereabouts(const struct view *view, struct json_object *finding)
{
	if (size_of(view, finding) != 1)
		return;
	int64_t wanted = json_member_int(finding, view->key);
	FOR_EACH_JSON (host, json_member(view->group, "hosts")) {
		size_t count = 0;
		FOR_EACH_JSON (rank, json_member(host, "ranks"))
			if (json_object_get_int64(rank) == wanted)
				fprintf(view->stream, count++ ? ", %d" : " (pid %d",
					json_object_get_int(json_object_array_get_idx(
						json_member(host, "pids"), rank_index)));
		if (!count)
			continue;
		print_known(view->stream, " on ", host, "host", "");
		fputc(')', view->stream);
	}
}

static void print_finding(const struct view *view, struct json_object *finding)
{
	fputs("  ", view->stream);
	print_set(view, finding);
	print_whereabouts(view, finding);
	print_known(view->stream, ": ", finding, "detail", "\n");
	print_known(view->stream, "    from ", finding, "callers", "\n");
}

static void print_findings(const struct view *view, const char *heading, struct json_object *list)
{
	size_t count = json_count(list), shown = view->all ? count : LESSER(count, MAX_FINDINGS);
	if (count)
		fprintf(view->stream, "\n%s:\n", heading);
	for (size_t i = 0; i < shown; i++)
		print_finding(view, json_object_array_get_idx(list, i));
	if (shown < count)
		fprintf(view->stream, "  ... and %zu more; --all lists them\n", count - shown);
}

static void print_commonest_place(const struct view *view)
{
	struct json_object *commonest = NULL;
	uint32_t most = 0;
	FOR_EACH_JSON (place, json_member(view->group, "places")) {
		uint32_t size = size_of(view, place);
		if (size >= most)
			commonest = place;
		most = GREATER(most, size);
	}
	uint64_t all = size_of(view, view->group), twice = 2 * (uint64_t)most;
	if (!commonest || twice < all)
		return;
	fprintf(view->stream, "\n%s:\n", most == all ? "all" : twice == all ? "half" : "most");
	print_finding(view, commonest);
}

static int64_t depth_of(struct json_object *branch)
{
	return json_member_int(branch, "depth");
}

static int indent_of(int64_t depth)
{
	return (int)LESSER(2 * depth, MAX_INDENT);
}

// Returns whether it has reached a runtime, whose insides are left out.
static bool print_branch(const struct view *view, struct json_object *branch, bool forks)
{
	FILE *stream = view->stream;
	struct json_object *frames = json_member(branch, "frames");
	int64_t depth = depth_of(branch), threads = json_member_int(branch, "threads");
	if (depth)
		fprintf(stream, "%*s> ", indent_of(depth), "");
	else
		fprintf(stream, "\n%s threads of ",
			json_member_int(branch, "main") ? "main" : "other");
	print_set(view, branch);
	if (threads != size_of(view, branch))
		fprintf(stream, ", %ld threads", threads);
	fputs(json_count(frames) || forks ? "\n" : ": no more frames\n", stream);
	FOR_EACH_JSON (object, frames) {
		const struct merged_frame frame = frame_read(object);
		AUTO_FREE char *text = frame_describe(&frame);
		fprintf(stream, "%*s", indent_of(depth) + 2, "");
		print_escaped(stream, text);
		bool folded = !view->all && json_member(object, "runtime");
		fputs(folded && (forks || object_index + 1 < json_count(frames)) ? " ...\n" : "\n",
		      stream);
		if (folded)
			return true;
	}
	return false;
}

// The index of the first branch after this one's forks.
static size_t skip_forks(struct json_object *tree, size_t index)
{
	int64_t depth = depth_of(json_object_array_get_idx(tree, index));
	do
		index++;
	while (depth_of(json_object_array_get_idx(tree, index)) > depth);
	return index;
}

// Of very many forks, the rarest and the commonest are shown. Returns the next to be shown.
static size_t skip_middling(const struct view *view, struct json_object *tree, size_t index)
{
	int64_t depth = depth_of(json_object_array_get_idx(tree, index));
	size_t skipped = 0;
	for (size_t next; next = skip_forks(tree, index),
			  depth_of(json_object_array_get_idx(tree, next)) == depth;
	     index = next)
		skipped++;
	if (skipped)
		fprintf(view->stream, "%*s> ... and %zu more; --all lists them\n", indent_of(depth),
			"", skipped);
	return index;
}

static void print_tree(const struct view *view)
{
	struct json_object *tree = json_member(view->group, "tree");
	AUTO_FREE size_t *shown = allocate((json_count(tree) + 1) * sizeof(*shown)); // By depth.
	for (size_t at = 0; at < json_count(tree);) {
		int64_t depth = depth_of(json_object_array_get_idx(tree, at));
		if (++shown[depth] == MAX_FORKS && depth && !view->all)
			at = skip_middling(view, tree, at);
		shown[depth + 1] = 0;
		bool forks = depth_of(json_object_array_get_idx(tree, at + 1)) > depth;
		bool folded = print_branch(view, json_object_array_get_idx(tree, at), forks);
		at = folded ? skip_forks(tree, at) : at + 1;
	}
}

static bool has_part(struct json_object *fact, const char *part)
{
	return strcmp(json_member_text(fact, "part"), part) == 0;
}

static void print_fact(const struct view *view, struct json_object *fact, const char *if_absent)
{
	struct json_object *values = json_member(fact, "values");
	fputs("  ", view->stream);
	if (!has_part(fact, "incomplete"))
		print_known(view->stream, "", fact, "part", " ");
	print_known(view->stream, "", fact, "name", "\n");
	FOR_EACH_JSON (value, values) {
		const char *text = json_member_text(value, "value") ?: if_absent;
		size_t left = json_count(values) - value_index;
		if (!text || (!view->all && value_index >= MAX_FINDINGS && left > 1)) {
			if (text && value_index == MAX_FINDINGS)
				fprintf(view->stream, "    ... and %zu more; --all lists them\n",
					left - 1);
			continue;
		}
		fputs("    ", view->stream);
		print_set(view, value);
		fputs(": ", view->stream);
		print_escaped(view->stream, text);
		fputc('\n', view->stream);
	}
}

// Returns how many there are; with no heading it only counts them.
static size_t print_facts(const struct view *view, const char *heading, bool differing)
{
	size_t count = 0;
	FOR_EACH_JSON (fact, json_member(view->group, "facts")) {
		if (has_part(fact, "incomplete") || has_part(fact, "conflict") ||
		    json_member_int(fact, "differs") != differing)
			continue;
		if (!count++ && heading)
			fprintf(view->stream, "\n%s:\n", heading);
		if (heading)
			print_fact(view, fact, "none");
	}
	return count;
}

static void print_differences(const struct view *view)
{
	if (!print_facts(view, "what differs", true))
		fputs("\nnothing differs\n", view->stream);
	size_t same = print_facts(view, view->all ? "the same in all" : NULL, false);
	if (same && !view->all)
		fprintf(view->stream, "\n%ld %s the same in all; --all lists them\n",
			COUNTED(same, "thing is", "things are"));
}

static void print_gaps(const struct view *view)
{
	size_t count = 0;
	FOR_EACH_JSON (fact, json_member(view->group, "facts")) {
		if (!has_part(fact, "incomplete"))
			continue;
		if (!count++)
			fputs("\nincomplete:\n", view->stream);
		print_fact(view, fact, NULL);
	}
}

static void print_group(const struct view *view)
{
	struct json_object *group = view->group;
	view_group_name(view->stream, group);
	fputs(": ", view->stream);
	print_set(view, group);
	if (json_member_int(group, "size") != size_of(view, group))
		print_known(view->stream, " of ", group, "size", "");
	size_t hosts = json_count(json_member(group, "hosts"));
	if (hosts)
		fprintf(view->stream, " on %ld %s", COUNTED(hosts, "host", "hosts"));
	fputc('\n', view->stream);
	print_findings(view, "odd ones out", json_member(group, "odd"));
	print_findings(view, "conflicts", json_member(group, "conflicts"));
	if (json_member(group, "tree")) {
		print_commonest_place(view);
		print_tree(view);
	} else {
		print_differences(view);
	}
	print_gaps(view);
}

void view_merged(FILE *stream, struct json_object *reply, const struct command *command)
{
	FOR_EACH_JSON (group, json_member(reply, "groups")) {
		if (group_index)
			fputc('\n', stream);
		print_group(&(struct view){ stream, group, set_key_of(group),
					    command->given & OPTION_ALL });
	}
}
