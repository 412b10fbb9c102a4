// `io`: time and bytes by file.
#include "cli/record/record.h"

VERB(io) = {
	.name = "io",
	.place = 140,
	.method = "Io",
	.usage = "PID",
	.summary = "Find time and bytes by file; also in a command, after --",
	.examples = "  lateattach io 4242 -d 10s\n"
		    "  lateattach io 4242 --value written -o writes.html\n",
	.options = OPTIONS_TALLY,
	.act = record_run,
};
