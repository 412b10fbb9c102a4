// `attach`: tools in a running process. Its events are written by cli/follow.c.
#include "cli/views/views.h"

static void view(FILE *stream, struct json_object *reply, const struct command *command)
{
	if (command->given & OPTION_PERSIST) {
		view_persisted(stream, reply, command);
		return;
	}
	fprintf(stream, "kept in process %ld:", json_member_int(reply, "pid"));
	FOR_EACH_JSON (tool, json_member(reply, "tools")) {
		fputc(' ', stream);
		print_escaped(stream, json_object_get_string(tool));
	}
	fputc('\n', stream);
	view_hint(stream, reply, command);
}

static void hint(FILE *stream, const char *whom)
{
	fprintf(stream, "`lateattach attach %s` reads on; `lateattach detach %s` ends it\n", whom,
		whom);
}

VERB(attach) = {
	.name = "attach",
	.place = 90,
	.method = "Attach",
	.usage = "PID --tool TOOL...",
	.summary = "Start tools, replay what they missed, and stream until Ctrl-C",
	.examples = "  lateattach attach 4242 --tool events\n"
		    "  lateattach attach 4242 --tool events:only=thread -d 10s -o run.jsonl\n"
		    "  lateattach attach 4242 --tool ./mine.so --keep\n"
		    "  lateattach attach 4242 --tool ./needs-newer-libs.so --isolate\n"
		    "  lateattach attach 4242        # read on from tools that were kept\n",
	.options = OPTIONS_PROCESS | OPTION_LABEL | OPTION_YES | OPTION_WAIT | OPTION_TOOL |
		   OPTION_DURATION | OPTION_KEEP | OPTION_PERSIST | OPTION_EXACT | OPTION_ISOLATE |
		   OPTION_FOLLOW | OPTION_ASSUME_SECCOMP_OK | OPTION_TRACES,
	.print_text = view,
	.print_hint = hint,
};
