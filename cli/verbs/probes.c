// `probes`: SDT probe points.
#include <string.h>

#include "cli/views/table.h"
#include "cli/views/views.h"

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	struct json_object *probes = json_member(reply, "probes");
	fprintf(stream, "process %ld: %ld %s\n", json_member_int(reply, "pid"),
		COUNTED(json_count(probes), "probe point", "probe points"));
	struct table table =
		TABLE("PROBE", "ADDRESS", "LISTENERS", "LIBRARY", "FUNCTION", "ARGUMENTS");
	FOR_EACH_JSON (probe, probes) {
		const char *arguments = json_member_text(probe, "arguments") ?: "";
		table_add_format(&table, "%s:%s", json_member_text(probe, "provider") ?: "",
				 json_member_text(probe, "name") ?: "");
		table_add_member(&table, probe, "address");
		table_add_member(&table, probe, "listeners");
		table_add(&table, basename(json_member_text(probe, "library") ?: ""));
		table_add_member(&table, probe, "function");
		table_add(&table, *arguments ? arguments : NULL);
	}
	table_finish(&table, stream, SIZE_MAX);
	view_gaps(stream, reply);
}

VERB(probes) = {
	.name = "probes",
	.place = 70,
	.method = "Probes",
	.usage = "PID [LIBRARY]",
	.summary = "List the SDT probe points",
	.examples = "  lateattach probes 4242\n"
		    "  lateattach probes 4242 libstdc++\n",
	.options = OPTIONS_PROCESS,
	.operand = "library",
	.print_text = view,
};
