// Calling a command's method: in this process, in a daemon, or on another node.
#pragma once

#include "cli/stream.h"

// Both are as service_call(), for the command's method and request.
struct json_object *local_call(const struct command *command, struct stream **stream_ret);
struct json_object *remote_call(const struct command *command, struct stream **stream_ret);
// For a method that has no stream.
struct json_object *far_call(const struct command *command);

static inline struct json_object *call_anywhere(const struct command *command,
						struct stream **stream_ret)
{
	*stream_ret = NULL;
	if (command->far)
		return far_call(command);
	return (command_is_for_daemon(command) ? remote_call : local_call)(command, stream_ret);
}

// Whether the daemon that the command would go to serves us: a failure if not. `*path_ret` is its
// socket, to be freed.
struct json_object *remote_greet(const struct command *command, char **path_ret);
