// The events that follow a reply, whether the service runs in this process or in a daemon.
#pragma once

#include "cli/command.h"
#include "libattach/base/clock.h"

// Each of these is as its namesake in daemon/service/service.h.
struct stream {
	int fd;
	struct json_object *(*next)(struct stream *stream);
	const struct latt_event *(*next_event)(struct stream *stream);
	void (*stop)(struct stream *stream);
	bool (*has_ended)(const struct stream *stream);
	struct json_object *(*close)(struct stream *stream);
};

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

static inline int64_t stream_now_ms(void)
{
	return clock_now_ns() / NS_PER_MS;
}

// Whether the daemon that the command would go to serves us: a failure if not. `*path_ret` is its
// socket, to be freed.
struct json_object *remote_greet(const struct command *command, char **path_ret);
