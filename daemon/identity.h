// Who work is done as: all that the kernel's checks on ptrace go by.
#pragma once

#include <sys/types.h>

#include "proto/json.h"

struct identity {
	uid_t uids[3]; // Real, effective and saved.
	gid_t gids[3];
	size_t group_count;
	gid_t *groups;
	uint64_t capabilities;
	bool for_rule; // A target's own ids, taken for a rule. No client has such an identity.
};

void identity_deinit(struct identity *identity);

// The text of /proc/PID/status, to be freed; or NULL with errno set.
char *identity_read_status(pid_t pid);

// These return false if out of memory, or if the input is not what it should be.
bool identity_copy(const struct identity *identity, struct identity *ret);
// From the text of /proc/PID/status, with the effective capabilities.
bool identity_from_status(const char *status, struct identity *ret);
bool identity_from_json(struct json_object *object, struct identity *ret);

struct json_object *identity_to_json(const struct identity *identity);

bool identity_is_same(const struct identity *a, const struct identity *b);

bool identity_has_groups_of(const struct identity *identity, const struct identity *other);

// Whether `identity` may see what `owner` has started: it can trace all that the owner can.
bool identity_covers(const struct identity *identity, const struct identity *owner);

bool capabilities_allow_bpf(uint64_t capabilities);
