// Who has answered through a launcher, and what. All that is heard here is untrusted.
//
// A node's envelopes carry JSON objects, each ended by a NUL. It says {"hello": {"version", "host",
// "place", "boot_id", "epoch_offset_ns"}}; then any of {"result": {...}}, {"message": TEXT} and
// {"listening": true}; and last {"status": N}, the command's exit status there.
#pragma once

#include "cli/nodes/envelope.h"
#include "proto/varlink.h"

#define ROSTER_MAX_NODES 65536
#define ROSTER_KEPT_LINES 8
// What a shell says on a node that has no lateattach, before its name.
#define ROSTER_ABSENT "@lateattach-absent:"

struct node {
	struct envelope_header next; // The envelope that is due.
	size_t index;
	struct varlink_inbox inbox;
	struct json_object *hello; // NULL until it has said that.
	const char *host;	   // Likewise.
	bool is_done;		   // Nothing more is taken from it.
	bool is_twin;		   // Another one speaks for the same processes.
	bool is_listening;	   // Our input reaches it.
	bool has_result;
	char *fault; // Why it is done, if it has not said so itself.
	int64_t status;
	bool is_judged;	 // For the caller.
	int echo_beats;	 // Likewise: how long a message of its own is still held back.
	int64_t silence; // For the caller to count up. Each envelope clears it.
};

// Zeros, and the version that the nodes must have, are an empty one.
struct roster {
	const char *version;
	size_t count, busy; // All, and those that are not done.
	struct node **nodes;
	void *by_sender;
	struct json_object *places, *hosts; // From each name to the first node that gave it.

	struct buffer line; // One that has not ended yet.
	struct node *speaker;
	char *noise[ROSTER_KEPT_LINES]; // The last lines that were no envelopes, oldest first.
};

void roster_deinit(struct roster *roster);

// Takes bytes of the launcher's output, up to the end of a line, and returns how many. Call
// roster_next() until it gives NULL before adding more.
size_t roster_add(struct roster *roster, const char *bytes, size_t size);
// A result or a message of `roster->speaker`, to be released.
struct json_object *roster_next(struct roster *roster);

// For what the launcher says by another way.
void roster_add_noise(struct roster *roster, const char *text, size_t length);

// NULL if no node has given that name.
struct node *roster_find(const struct roster *roster, const char *host);
__attribute__((format(printf, 3, 4))) void roster_dismiss(struct roster *roster, struct node *node,
							  const char *format, ...);
