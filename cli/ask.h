// A command's one call about one process.
#pragma once

#include "cli/stream.h"

// As call_anywhere(), with all that the verb and its options add. Unless it has reported a failure,
// `*reply_ret` is set, and may itself be one.
enum exit_status ask(const struct command *command, struct json_object **reply_ret,
		     struct stream **stream_ret);

// Says so if the request named a thread, and the reply is about its whole process.
void ask_mention_thread_id(struct json_object *request, struct json_object *reply);
