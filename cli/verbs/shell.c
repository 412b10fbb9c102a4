// `shell`: questions in gdb's words.
#include "cli/shell/shell.h"

VERB(shell) = {
	.name = "shell",
	.place = 50,
	.usage = "PID",
	.summary = "Ask in gdb's words (bt, p, x, info threads), while it runs on",
	.examples = "  lateattach shell 4242\n"
		    "  lateattach shell 4242 --json  # a reply for each line of input\n",
	.options = OPTIONS_PROCESS,
	.converse = shell_run,
};
