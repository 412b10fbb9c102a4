// `locks`: which locks threads wait for.
#include "cli/record/record.h"

VERB(locks) = {
	.name = "locks",
	.place = 150,
	.method = "Locks",
	.usage = "PID",
	.summary = "Find which locks threads wait for; also in a command, after --",
	.examples = "  lateattach locks 4242 -d 10s\n"
		    "  lateattach locks 4242 --tree -o waits.html\n",
	.options = OPTIONS_TALLY,
	.act = record_run,
};
