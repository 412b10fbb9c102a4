// The events of many targets as one stream. Each target that fails or ends early is named as it
// does. Closing gives a reply as in gather.h, with each stream's last reply as its result.
#pragma once

#include "cli/stream.h"

// Returns once all have begun, or the rest are slow; those join later. It reports it if none does.
enum exit_status joined_begin(const struct command *command, struct json_object *targets,
			      struct stream **ret);
