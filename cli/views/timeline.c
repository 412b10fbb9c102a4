// Tasks on one timeline, and the gaps between them.
#include <ctype.h>
#include <string.h>
#include <time.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define BAR_WIDTH 40
#define LONGEST_GAPS 5

static int column_at(int64_t ns, int64_t whole_ns)
{
	return whole_ns ? (int)(BAR_WIDTH * (double)ns / (double)whole_ns + 0.5) : 0;
}

// However short a span is, it shows.
static void add_bar(struct table *table, struct json_object *spans, int64_t whole_ns, char mark)
{
	char bar[BAR_WIDTH];
	memset(bar, ' ', sizeof(bar));
	FOR_EACH_JSON (span, spans) {
		int64_t offset_ns = json_member_int(span, "offset_ns");
		int first = LESSER(column_at(offset_ns, whole_ns), BAR_WIDTH - 1);
		int end = column_at(offset_ns + json_member_int(span, "duration_ns"), whole_ns);
		memset(bar + first, mark, (size_t)GREATER(end - first, 1));
	}
	if (json_count(spans))
		table_add_format(table, "|%.*s|", BAR_WIDTH, bar);
	else
		table_add(table, NULL);
}

static const char *name_of(struct json_object *object, const char *key)
{
	return json_member_text(object, key) ?: "(none)";
}

static void print_heading(FILE *stream, struct json_object *reply)
{
	fprintf(stream, "%ld %s by ",
		COUNTED(json_count(json_member(reply, "tasks")), "task", "tasks"));
	print_known(stream, "", reply, "by", "");
	time_t start = json_member_int(reply, "start_ns") / NS_PER_S;
	struct tm parts;
	char date[64];
	if (json_member(reply, "start_ns") && localtime_r(&start, &parts) &&
	    strftime(date, sizeof(date), "%F %T", &parts)) {
		int64_t whole_ns = json_member_int(reply, "duration_ns");
		int64_t idle_ns = json_member_int(reply, "idle_ns");
		fprintf(stream, ", from %s: %.3f s, of which %.3f s (%.1f%%) idle", date,
			(double)whole_ns / NS_PER_S, (double)idle_ns / NS_PER_S,
			whole_ns ? 100 * (double)idle_ns / (double)whole_ns : 0);
	}
	fputc('\n', stream);
}

static int by_length(const void *left, const void *right)
{
	int64_t a = json_member_int(*(struct json_object *const *)left, "duration_ns");
	int64_t b = json_member_int(*(struct json_object *const *)right, "duration_ns");
	return COMPARE(b, a);
}

static void print_gaps(FILE *stream, struct json_object *gaps, size_t max_rows)
{
	json_object_array_sort(gaps, by_length);
	fputs("\nidle, longest first:\n", stream);
	struct table table = TABLE("START", "LENGTH", "AFTER", "BEFORE");
	FOR_EACH_JSON (gap, gaps) {
		table_add_time(&table, json_member_int(gap, "offset_ns"));
		table_add_time(&table, json_member_int(gap, "duration_ns"));
		table_add(&table, name_of(gap, "after"));
		table_add(&table, name_of(gap, "before"));
	}
	table_finish(&table, stream, max_rows);
}

void view_timeline(FILE *stream, struct json_object *reply, const struct command *command)
{
	bool all = command->given & OPTION_ALL;
	int64_t whole_ns = json_member_int(reply, "duration_ns");
	struct json_object *gaps = json_member(reply, "gaps");
	print_heading(stream, reply);
	AUTO_FREE char *type = escaped_copy(json_member_text(reply, "type"));
	for (char *at = type; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	struct table table = TABLE("TASK", "PROCESSES", "START", "BUSY", type, "TIMELINE");
	if (json_count(gaps)) {
		table_add(&table, "(idle)");
		table_add(&table, NULL);
		table_add(&table, NULL);
		table_add_time(&table, json_member_int(reply, "idle_ns"));
		table_add(&table, NULL);
		add_bar(&table, gaps, whole_ns, '.');
	}
	FOR_EACH_JSON (task, json_member(reply, "tasks")) {
		struct json_object *spans = json_member(task, "spans");
		bool is_timed = json_count(spans);
		table_add(&table, name_of(task, "value"));
		table_add_member(&table, task, "processes");
		table_add_time(
			&table,
			is_timed ? json_member_int(json_object_array_get_idx(spans, 0), "offset_ns")
				 : LATT_UNKNOWN);
		table_add_time(&table, is_timed ? json_member_int(task, "busy_ns") : LATT_UNKNOWN);
		table_add(&table, amount_of(json_member_int(task, "total"),
					    json_member_text(reply, "unit"), false)
					  .text);
		add_bar(&table, spans, whole_ns, '#');
	}
	table_finish(&table, stream, view_row_limit(all));
	if (json_count(gaps))
		print_gaps(stream, gaps, all ? SIZE_MAX : LONGEST_GAPS);
	view_gaps(stream, reply);
}
