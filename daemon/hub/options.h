// The daemon's command line.
#pragma once

#include "daemon/hub/hub.h"

struct options {
	char *socket, *state;
	char *rules; // NULL for none; never with `check`.
	bool socket_given, rules_given, check;
	struct quotas quotas;
};

#define OPTIONS_GO_ON (-1)

// Returns OPTIONS_GO_ON, or the status to exit with. They must be deinitialised either way.
int options_parse(int argc, char **argv, struct options *ret);
void options_deinit(struct options *options);
