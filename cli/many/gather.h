// One reply about many targets: {"targets": [{"pid", "origin", "result"}], "failed": [{"pid",
// "origin", "reason"}]}, or what the method's merger makes of them.
#pragma once

#include "cli/command.h"

// Calls the command's method on each target, in parallel. Returns the reply, to be released; or one
// failure, if all of them blame the request.
struct json_object *gather(const struct command *command, struct json_object *targets);

// A reply that lists none yet.
struct json_object *gather_create(void);
// Lists a target with its own reply, which may be a failure. Returns what it has listed.
struct json_object *gather_add(struct json_object *all, struct json_object *target,
			       struct json_object *reply);

// Whether the selection may leave out some ranks of a job, which are then not missing.
bool gather_is_narrowed(const struct command *command);

// Whether some target has a result in it.
bool gather_has_results(struct json_object *all);
enum exit_status gather_status(struct json_object *all);
// One entry of `failed`, as a message.
void gather_tell_failure(struct json_object *failure, bool with_host);
// Writes the reply as the command asks, names those that failed, and gives the exit status.
enum exit_status gather_present(const struct command *command, struct json_object *all,
				struct output *output);
