// Varlink: JSON objects, each ended by a NUL.
#pragma once

#include "proto/json.h"

#define VARLINK_INTERFACE "io.lateattach"
#define VARLINK_SERVICE "org.varlink.service"
#define VARLINK_SOCKET "lateattach/io.lateattach" // In /run, or in $XDG_RUNTIME_DIR.
#define VARLINK_MAX_REQUEST ((size_t)64 << 10)
#define VARLINK_MAX_DEPTH 16
// For the rest of a request that has begun, and for a single reply to be taken.
#define VARLINK_PATIENCE_MS 5000

// Bytes that have been received and not yet taken. Zeros, and a limit, are an empty one.
struct varlink_inbox {
	size_t limit; // For one message.
	char *data;
	size_t start, scanned, end, capacity;
	int max_depth; // 0 for VARLINK_MAX_DEPTH.
};

void varlink_inbox_deinit(struct varlink_inbox *inbox);

// Returns false if out of memory. Take all that can be taken before adding more, and the inbox
// stays within its limit and one addition.
bool varlink_inbox_add(struct varlink_inbox *inbox, const void *bytes, size_t size);

enum varlink_taken {
	VARLINK_INCOMPLETE,
	VARLINK_MESSAGE,
	VARLINK_MALFORMED, // No JSON object, or too deep a one. The next message may be fine.
	VARLINK_TOO_LONG,  // For good.
};

// `*ret` is to be released.
enum varlink_taken varlink_inbox_take(struct varlink_inbox *inbox, struct json_object **ret);
bool varlink_inbox_is_empty(const struct varlink_inbox *inbox);

// Its parts belong to the message.
struct varlink_call {
	const char *method;
	struct json_object *parameters; // An object, even if the message had none.
	bool more, oneway;
};

// Returns the name of the member that is wrong, or NULL.
const char *varlink_read_call(struct json_object *message, struct varlink_call *ret);

// Prints a reply of the service's, which is a failure if it has an "error". A name with no dot in
// it is one of our interface's.
void varlink_print_reply(FILE *stream, struct json_object *reply, bool continues);

// The reverse, from a message. Returns the reply, to be released; or NULL if it is none.
struct json_object *varlink_read_reply(struct json_object *message, bool *continues_ret);
