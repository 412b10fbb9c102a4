// The processes of this node that a command's selection takes. Each is {"pid", "origin", "result"},
// as in a brief reply of Ps.
#pragma once

#include "cli/command.h"

// Sets an array, to be released, which may be empty. It reports failure.
enum exit_status targets_find(const struct command *command, struct json_object **ret);
// Reports that the selection has taken none.
enum exit_status targets_none(const struct command *command);
// Whether code is to be loaded into processes that were chosen by name. If so, the second lists
// them and asks.
bool targets_need_consent(const struct command *command);
enum exit_status targets_confirm(const struct command *command, struct json_object *targets);
// All three.
enum exit_status targets_select(const struct command *command, struct json_object **ret);

// The command for one of them, which no later process with its id can take. Release its `request`
// and `own`.
struct command targets_command_for(const struct command *command, struct json_object *target);

// As "process 7 (rank 3)", to be freed; or as "node n1" for a failure that has no pid.
char *targets_describe(struct json_object *target, bool with_host);
