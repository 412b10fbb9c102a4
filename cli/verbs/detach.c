// `detach`: finishing tools.
#include "cli/command.h"

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	int64_t count = json_member_int(reply, "detached");
	fprintf(stream, "detached %ld %s from process %ld\n", COUNTED(count, "tool", "tools"),
		json_member_int(reply, "pid"));
}

VERB(detach) = {
	.name = "detach",
	.place = 170,
	.method = "Detach",
	.usage = "PID [TOOL]",
	.summary = "Finish one tool, or all",
	.examples = "  lateattach detach 4242\n"
		    "  lateattach detach 4242 events\n",
	.options = OPTIONS_PROCESS,
	.operand = "tool",
	.print_text = view,
};
