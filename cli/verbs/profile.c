// `profile`: where the time goes.
#include "cli/record/record.h"

static const struct option_spec options[] = {
	{ "wall", NULL, "elapsed time, so blocked threads count too", option_set },
	{ "frequency", "HZ", "samples a second of each thread (default 99)", option_set_number,
	  .letter = 'F', .what = "a frequency; give a number of samples a second" },
	{ "via", "SAMPLER",
	  "perf or ptrace; for --calls: wrappers,\nentries, instrumentation or uprobes",
	  option_set },
	{ "calls", "PATTERN", "count and time these, as in 'MPI_*,read'", option_set,
	  .if_twice = "put a comma between them" },
	{ 0 },
};

VERB(profile) = {
	.name = "profile",
	.place = 120,
	.method = "Profile",
	.usage = "PID",
	.summary = "Find where the time goes; or that of a command, after --",
	.examples = "  lateattach profile 4242 -d 10s\n"
		    "  lateattach profile 4242 --tree -o cpu.pb.gz\n"
		    "  lateattach profile 4242 --wall -d 1m -o waits.html\n"
		    "  lateattach profile 4242 --calls 'MPI_*'\n"
		    "  lateattach profile -o ls.folded -- ls -l\n",
	.options = OPTIONS_PROCESS | OPTION_LABEL | OPTION_COMMAND | OPTION_YES | OPTION_DURATION |
		   OPTION_PROFILES | OPTION_VALUE | OPTION_ALL | OPTION_ASSUME_SECCOMP_OK,
	.own_options = options,
	.act = record_run,
};
