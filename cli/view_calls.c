// Counts and times, by function.
#include "cli/table.h"
#include "cli/views.h"

static int64_t time_of(struct json_object *row, const char *key)
{
	return json_member(row, key) ? json_member_int(row, key) : LATT_UNKNOWN;
}

void view_calls(FILE *stream, struct json_object *functions, size_t max_rows)
{
	fprintf(stream, "calls: %ld %s\n", COUNTED(json_count(functions), "function", "functions"));
	struct table table =
		TABLE("PID", "COUNT", "UNFINISHED", "TOTAL", "MEAN", "LONGEST", "FUNCTION");
	FOR_EACH_JSON (row, functions) {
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
		table_add_member(&table, row, "function");
	}
	table_finish(&table, stream, max_rows);
}
