// One reply from those of the nodes, which are untrusted.
#pragma once

#include "cli/merge/merger.h"

struct replies {
	struct json_object *all; // As in gather.h.
	struct merger *merger;	 // NULL if the method's replies are listed.
};

void replies_init(struct replies *replies, const char *method);
// Returns what is wrong with it, in which case nothing is added; or NULL.
const char *replies_add(struct replies *replies, struct json_object *reply);
// Adds the nodes that failed, and deinits. The reply is to be released.
struct json_object *replies_finish(struct replies *replies, struct json_object *failures,
				   bool narrowed);

struct json_object *origin_of_node(const char *host, const char *job);
