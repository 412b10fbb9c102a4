// The site's own way to start a program on the nodes of a job.
#pragma once

#include "cli/command.h"
#include "cli/nodes/child.h"

struct launcher {
	const char *name; // NULL if the job is to be looked for on this host alone.
	const struct scheduler *scheduler; // NULL for the user's own command, which `name` is.
	char *job;			   // As the scheduler knows it.
	struct json_object *nodes;	   // All of the job's, if a scheduler has told us.
	struct json_object *hosts;	   // Those that are to answer; NULL if we cannot know.
};

// By --launcher, $LATEATTACH_LAUNCHER, or whichever scheduler knows the job. It reports failure.
enum exit_status launcher_find(const struct command *command, struct launcher *ret);
void launcher_deinit(struct launcher *launcher);

// How long a launcher or a node may be silent.
int64_t launcher_patience_ms(const struct command *command);

// Starts `lateattach node ORDER` on each of `hosts`. A scheduler gives its input to them all.
void launcher_start(const struct launcher *launcher, const char *order, struct child *ret);
