// `run`: tools in a command, from its start. cli/launch.c holds it meanwhile.
#include "cli/command.h"

static enum exit_status check(const struct command *command)
{
	return command->given & OPTION_TOOL
		       ? EXIT_DONE
		       : FAIL(EXIT_USAGE, "run needs a tool; name one, as in --tool events");
}

VERB(run) = {
	.name = "run",
	.place = 100,
	.method = "Attach",
	.usage = "--tool TOOL... -- CMD [ARGUMENT...]",
	.summary = "Start a command with tools, from before its first constructor",
	.examples = "  lateattach run --tool events -- ls -l\n"
		    "  lateattach run --tool events --follow -o run.jsonl -- sh -c 'ls; ls'\n",
	.options = OPTION_LABEL | OPTION_COMMAND | OPTION_TOOL | OPTION_DURATION | OPTION_EXACT |
		   OPTION_ISOLATE | OPTION_FOLLOW | OPTION_ASSUME_SECCOMP_OK | OPTION_TIMEOUT |
		   OPTION_TRACES,
	.check = check,
};
