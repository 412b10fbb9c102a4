// The summary of a trace.
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "proto/macros.h"

static int64_t time_of(struct json_object *row, const char *key)
{
	return json_member(row, key) ? json_member_int(row, key) : LATT_UNKNOWN;
}

static const char *title_of(const char *kind)
{
	static const char *const titles[][2] = {
		{ "call", "calls" },
		{ "gpu_call", "GPU API calls" },
		{ "gpu_kernel", "kernels" },
		{ "gpu_copy", "copies" },
		{ "openmp_region", "OpenMP parallel regions" },
		{ "mpi_call", "MPI calls" },
		{ "perfstubs_timer", "PerfStubs timers" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (strcmp(kind, titles[i][0]) == 0)
			return titles[i][1];
	return kind;
}

void view_times(FILE *stream, const char *kind, struct json_object *rows, size_t max_rows)
{
	fprintf(stream, "\n%s:\n", title_of(kind));
	struct table table = TABLE("PID", "COUNT", "UNTIMED", "TOTAL", "MEAN", "LONGEST", "NAME");
	FOR_EACH_JSON (row, rows) {
		int64_t count = json_member_int(row, "count");
		int64_t returned = json_member_int(row, "returned");
		int64_t total_ns = time_of(row, "total_ns");
		table_add_member(&table, row, "pid");
		table_add_member(&table, row, "count");
		if (returned >= 0 && returned < count)
			table_add_format(&table, "%ld", count - returned);
		else
			table_add(&table, NULL);
		table_add_time(&table, total_ns);
		table_add_time(&table,
			       returned > 0 && total_ns >= 0 ? total_ns / returned : LATT_UNKNOWN);
		table_add_time(&table, time_of(row, "longest_ns"));
		table_add_member(&table, row, json_member(row, "function") ? "function" : "name");
	}
	table_finish(&table, stream, max_rows);
}

static void view_queues(FILE *stream, struct json_object *summary, size_t max_rows)
{
	fputs("\nqueues:\n", stream);
	int64_t whole_ns = json_member_int(summary, "duration_ns");
	struct table table =
		TABLE("PID", "QUEUE", "AGENT", "DISPATCHES", "KERNELS", "BUSY", "SHARE");
	FOR_EACH_JSON (queue, json_member(summary, "queues")) {
		static const char *const keys[] = { "pid", "queue", "agent", "dispatches",
						    "kernels" };
		FOR_EACH (key, keys, ARRAY_SIZE(keys))
			table_add_member(&table, queue, *key);
		int64_t busy_ns = time_of(queue, "busy_ns");
		table_add_time(&table, busy_ns);
		if (busy_ns >= 0 && whole_ns)
			table_add_format(&table, "%.1f%%",
					 100 * (double)busy_ns / (double)whole_ns);
		else
			table_add(&table, NULL);
	}
	table_finish(&table, stream, max_rows);
}

void view_trace(FILE *stream, struct json_object *summary, const struct command *command)
{
	size_t max_rows = view_row_limit(command->given & OPTION_ALL);
	fprintf(stream, "%ld %s of %ld %s",
		COUNTED(json_member_int(summary, "events"), "event", "events"),
		COUNTED(json_count(json_member(summary, "pids")), "process", "processes"));
	if (json_member(summary, "duration_ns"))
		fprintf(stream, " in %.3f s",
			(double)json_member_int(summary, "duration_ns") / NS_PER_S);
	if (json_member_int(summary, "lost"))
		fprintf(stream, "; %ld more were lost, so the figures are inexact",
			json_member_int(summary, "lost"));
	fputc('\n', stream);
	struct table table = TABLE("COUNT", "EVENT");
	json_object_object_foreach (json_member(summary, "kinds"), name, count) {
		table_add(&table, json_object_get_string(count));
		table_add(&table, name);
	}
	table_finish(&table, stream, SIZE_MAX);
	json_object_object_foreach (json_member(summary, "times"), kind, rows)
		view_times(stream, kind, rows, max_rows);
	if (json_count(json_member(summary, "queues")))
		view_queues(stream, summary, max_rows);
	view_gaps(stream, summary);
}
