// What the hub and a worker say to each other: JSON objects, a packet each. They are of one build.
//
// To the worker, first {"identity", "target"}, and then for each call
//   {"call", "method", "parameters", "stream", "first_seq", "restore"}
// with the client's descriptor if there is one to answer. `stream` is the id for a new stream.
//
// To the hub:
//   {"call", "answered": true, "error", "message"}   the first reply is about to go
//   {"call", "last": true}                           so is the last
//   {"call", "done": true, "broken"}                 the client is the hub's again
//   {"stream", "state": "open" | "ended" | "closed"}
#pragma once

#include "proto/json.h"

// Where a worker finds its end of the socket, and a pidfd of its target.
#define CONTROL_FD 3
#define TARGET_FD 4

// `passed` is a descriptor to send along, or -1. Returns false with errno set.
bool control_send(int socket, struct json_object *message, int passed, int flags);

// Returns NULL at the end, with errno 0; or with errno set. `passed_ret` may be NULL.
struct json_object *control_receive(int socket, int flags, int *passed_ret);
