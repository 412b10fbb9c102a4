// The text views that verbs share. Each is drawn from the JSON alone, so the two cannot disagree.
#pragma once

#include "cli/command.h"

// Unless --all is given, a table with more rows than this is summed up.
#define VIEW_MAX_ROWS 40

static inline size_t view_row_limit(bool all)
{
	return all ? SIZE_MAX : VIEW_MAX_ROWS;
}

// A reply's `incomplete`, if it lists anything; and the same as messages.
void view_gaps(FILE *stream, struct json_object *reply);
void view_gaps_briefly(struct json_object *reply);

void view_processes(FILE *stream, struct json_object *targets);
// Doctor's checks and verdicts, with no heading.
void view_diagnosis(FILE *stream, struct json_object *reply);
void view_persisted(FILE *stream, struct json_object *reply, const struct command *command);
// The verb's hint: for the process of a reply, unless that is on another node; and for the
// selection.
void view_hint(FILE *stream, struct json_object *reply, const struct command *command);
void view_hint_for_all(FILE *stream, const struct command *command);

// Parts of Inspect's reply.
void view_gpu(FILE *stream, struct json_object *gpu, bool all, bool alone);
void view_threads(FILE *stream, struct json_object *threads, bool all);
void view_memory(FILE *stream, struct json_object *memory, bool all);

// Of what merger_finish() returns, all but `failed`.
void view_merged(FILE *stream, struct json_object *reply, const struct command *command);
void view_compared(FILE *stream, struct json_object *reply, const struct command *command);
// Parts of those: a set of "ranks" or "pids", and what a group is called.
void view_set(FILE *stream, const char *key, const char *text, bool all);
void view_group_name(FILE *stream, struct json_object *group);

void view_event(FILE *stream, struct json_object *event, bool with_pid);
void view_trace(FILE *stream, struct json_object *summary, const struct command *command);
// For events of that kind: rows of `function` or `name`, `count`, `returned`, `total_ns`,
// `longest_ns`, and perhaps `pid`.
void view_times(FILE *stream, const char *kind, struct json_object *rows, size_t max_rows);
void view_timeline(FILE *stream, struct json_object *reply, const struct command *command);

// A view from profile/view.h. `heading` is for the column of functions.
void view_profile(FILE *stream, struct json_object *reply, const char *heading, bool is_whole);
// A profile's value, in the unit that suits it.
struct amount {
	char text[48];
};
struct amount amount_of(int64_t value, const char *unit, bool with_sign);
