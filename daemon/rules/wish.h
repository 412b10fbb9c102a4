// What the rules, taken together, want in one process.
#pragma once

#include "daemon/rules/set.h"
#include "libattach/base/proc_entry.h"
#include "proto/json.h"

// A process's kept tools have one reader, so all the rules that match it share an attachment.
struct wish {
	const struct rule **rules;
	size_t count;			// If 0, the members below are NULL.
	char *name;			// Those of the rules, joined by commas.
	struct json_object *parameters; // For Attach.
};

// Returns false if out of memory. It must be deinitialised even so.
bool wish_init(struct wish *wish, const struct rule_set *set, struct proc_entry *subject,
	       pid_t pid);
void wish_deinit(struct wish *wish);

enum wish_fit {
	WISH_SAME,
	WISH_MORE, // All those tools, and others.
	WISH_OTHER,
};

// How it stands to an Attach with those parameters.
enum wish_fit wish_compare(const struct wish *wish, struct json_object *parameters);
