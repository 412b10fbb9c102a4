// `subscribe`: the events of one of the daemon's streams.
#include "cli/command.h"

static const struct option_spec options[] = {
	{ "since", "SEQ", "begin after that event, not with a fresh replay", option_set_count,
	  .what = "an event's seq; give a number, as --json shows it" },
	{ 0 },
};

VERB(subscribe) = {
	.name = "subscribe",
	.place = 210,
	.method = "Subscribe",
	.usage = "ID",
	.summary = "Stream the events of what the daemon holds, and leave it running",
	.examples = "  lateattach subscribe 7\n"
		    "  lateattach subscribe 7 --since 120 -d 1s -o rest.jsonl\n",
	.options = OPTION_DURATION | OPTION_TRACES,
	.own_options = options,
	.takes_id = true,
};
