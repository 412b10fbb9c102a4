// One step of a command's work on one of its targets, done by a crew.
#pragma once

#include "cli/stream.h"
#include "libattach/base/crew.h"

enum errand_kind {
	ERRAND_CALL,  // Gives a reply; if events follow that, it closes their stream.
	ERRAND_BEGIN, // Gives a reply and, unless that is a failure, a stream.
	ERRAND_STOP,  // Gives the stream back.
	ERRAND_CLOSE, // Gives the stream's last reply.
};

struct errand {
	enum errand_kind kind;
	struct command command;
	struct stream *stream;
	struct json_object *reply;
};

struct crew *errand_hire_crew(const struct command *command);

// The first is for ERRAND_CALL and ERRAND_BEGIN. The second takes the stream.
void errand_ask(struct crew *crew, enum errand_kind kind, const struct command *command,
		struct json_object *target, void *tag);
void errand_end(struct crew *crew, enum errand_kind kind, struct stream *stream, void *tag);

// Frees the result's errand, and returns its reply: a failure if it was given up, and NULL after a
// stop. `stream_ret` may be NULL after ERRAND_CALL.
struct json_object *errand_finish(const struct crew_result *result, struct stream **stream_ret);
