// `heap` over a long time: the snapshots that come besides the result.
#pragma once

#include "cli/command.h"
#include "profile/profile.h"

// Shows one, and with `-o heap.html` writes it to heap.NUMBER.html. `pid` goes into that name too,
// unless it is 0.
enum exit_status snapshots_present(struct profile *snapshot, int64_t number, const char *host,
				   int64_t pid, const struct command *command);
