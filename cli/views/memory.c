// The part of inspect that is about memory.
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"
#include "proto/macros.h"

// Of the libraries, and of each other kind that has names, so many are listed.
#define LARGEST_SHOWN 3

struct size_text {
	char text[24];
};

static struct size_text size_text(int64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double amount = (double)bytes / 1024;
	size_t unit = 0;
	for (; amount >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		amount /= 1024;
	struct size_text size;
	snprintf(size.text, sizeof(size.text), "%.*f %s", unit > 0, amount, units[unit]);
	return size;
}

static void print_cgroup(FILE *stream, struct json_object *cgroup)
{
	const char *path = json_member_text(cgroup, "path");
	fputs(path ? "  cgroup " : "  the cgroup's limit is unknown: ", stream);
	print_escaped(stream, path ? path : json_member_text(cgroup, "reason"));
	int64_t usage = json_member_int(cgroup, "usage"), limit = json_member_int(cgroup, "limit");
	if (json_member(cgroup, "usage"))
		fprintf(stream, ": %s in use", size_text(usage).text);
	if (json_member(cgroup, "limit"))
		fprintf(stream, ", of a limit of %s (%.0f%%)", size_text(limit).text,
			100.0 * (double)usage / (double)GREATER(limit, 1));
	else if (path)
		fputs(", no limit", stream);
	fputc('\n', stream);
}

static void add_size(struct table *table, int64_t bytes, const char *kind)
{
	table_add_format(table, "%10s", size_text(bytes).text);
	table_add(table, kind);
}

static void add_kind(struct table *table, struct json_object *uses, const char *kind, bool all)
{
	size_t count = 0;
	int64_t rest = 0;
	FOR_EACH_JSON (use, uses) {
		const char *its_kind = json_member_text(use, "kind");
		if (!its_kind || strcmp(its_kind, kind) != 0)
			continue;
		if (++count > LARGEST_SHOWN && !all) {
			__builtin_add_overflow(rest, json_member_int(use, "resident"), &rest);
			continue;
		}
		add_size(table, json_member_int(use, "resident"), kind);
		table_add_member(table, use, "name");
	}
	if (!rest)
		return;
	add_size(table, rest, kind);
	table_add_format(table, "... and %zu more; --all lists them", count - LARGEST_SHOWN);
}

void view_memory(FILE *stream, struct json_object *memory, bool all)
{
	static const char *const kinds[] = { "heap",	"stacks", "anonymous",
					     "library", "file",	  "other" };
	fprintf(stream, "\nmemory: %s resident",
		size_text(json_member_int(memory, "resident")).text);
	if (json_member_int(memory, "swapped"))
		fprintf(stream, ", %s swapped out",
			size_text(json_member_int(memory, "swapped")).text);
	fputc('\n', stream);
	print_cgroup(stream, json_member(memory, "cgroup"));
	struct table table = TABLE("  RESIDENT", "KIND", "NAME");
	FOR_EACH (kind, kinds, ARRAY_SIZE(kinds))
		add_kind(&table, json_member(memory, "uses"), *kind, all);
	table_finish(&table, stream, SIZE_MAX);
}
