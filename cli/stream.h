// The events that follow a reply, whether the service runs in this process or in a daemon.
#pragma once

#include <string.h>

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

#define STREAM_CUT \
	"its recording has ended early: it was detached, or had joined another that has ended"

// Of a stream that we have not stopped, by its last reply. A snapshot ends by itself.
static inline bool stream_was_cut(const struct command *command, struct json_object *end)
{
	return strcmp(json_member_text(end, "ended_by") ?: "", "detach") == 0 &&
	       !json_member(command->request, "snapshot");
}

static inline int64_t stream_now_ms(void)
{
	return clock_now_ns() / NS_PER_MS;
}
