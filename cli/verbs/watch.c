// `watch`: events from the kernel.
#include "cli/views/views.h"

static const struct option_spec options[] = {
	{ "events", "GROUP,...", "just: namespace, library, tls, thread, process",
	  option_add_each },
	{ "via", "ROUTE", "uprobe_multi, uprobe, breakpoint or snapshots", option_set },
	{ 0 },
};

VERB(watch) = {
	.name = "watch",
	.place = 80,
	.method = "Watch",
	.usage = "PID",
	.summary = "Follow libraries and threads from the kernel, with nothing loaded",
	.examples = "  lateattach watch 4242\n"
		    "  lateattach watch 4242 --events library -d 1m -o loads.jsonl\n"
		    "  lateattach watch 4242 --tree --events process\n",
	.options = OPTIONS_PROCESS | OPTION_LABEL | OPTION_DURATION | OPTION_PERSIST |
		   OPTION_TRACES,
	.own_options = options,
	.print_text = view_persisted,
	.follows_tree = true,
};
