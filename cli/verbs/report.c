// `report`: reading recordings back.
#include "cli/report/report.h"

static const struct option_spec options[] = {
	{ "by", "LABEL", "a timeline with a row for each value of it", option_set,
	  .if_twice = "give it once" },
	{ "diff", "FILE", "show the change from that profile or merged view", option_set,
	  .if_twice = "merge the earlier files into one first" },
	{ "fail-above", "PERCENT", "fail if the total or a function has grown more", option_set,
	  "fail_above" },
	{ "focus", "REGEX", "only stacks that have such a function", option_set,
	  .if_twice = "join the patterns with |" },
	{ "drop", "REGEX", "leave out such frames; their callers pay", option_set,
	  .if_twice = "join the patterns with |" },
	{ "collapse", "REGEX", "what such a function calls counts as its own", option_set,
	  .if_twice = "join the patterns with |" },
	{ "callers", "REGEX", "list who calls such functions", option_set,
	  .if_twice = "join the patterns with |" },
	{ "callees", "REGEX", "list what such functions call", option_set,
	  .if_twice = "join the patterns with |" },
	{ 0 },
};

VERB(report) = {
	.name = "report",
	.place = 160,
	.usage = "FILE...",
	.summary = "Sum up, merge or convert what was recorded",
	.examples = "  lateattach report rank*.pb.gz -o all.html\n"
		    "  lateattach report cpu.pb.gz --callers '^malloc$'\n"
		    "  lateattach report new.pb.gz --diff old.pb.gz --fail-above 5\n"
		    "  lateattach report stacks-after.json --diff stacks-before.json\n"
		    "  lateattach report task*.pb.gz --by task\n"
		    "  lateattach report rank0.ctf rank1.ctf -o all.pftrace\n",
	.options = OPTION_PROFILES | OPTION_VALUE | OPTION_FILES | OPTION_ALL | OPTION_TRACES,
	.own_options = options,
	.required_operand = "a file",
	.act = report_run,
};
