// `end`: ending one of the daemon's streams.
#include "cli/command.h"

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	fprintf(stream, "ended stream %ld of process %ld\n", json_member_int(reply, "id"),
		json_member_int(reply, "pid"));
}

VERB(end) = {
	.name = "end",
	.place = 220,
	.method = "End",
	.usage = "ID",
	.summary = "End an attachment or a watch that the daemon holds",
	.examples = "  lateattach end 7\n",
	.takes_id = true,
	.print_text = view,
};
