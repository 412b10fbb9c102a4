// One view of many processes, from the replies of Stacks or Inspect. Neither the order nor the
// grouping of what is added changes the result, so each node merges its own and the front merges
// the nodes'. One thread at a time may use a merger. It exits if memory runs out.
#pragma once

#include "proto/json.h"

struct merger;

// Returns NULL if the replies of that method are not merged, but listed. The `merged` of a merged
// reply will do for a method too.
struct merger *merger_create(const char *method);
void merger_destroy(struct merger *merger);

// Has a request leave out what is slow to get, and of little use when merged.
void merger_trim_request(const struct merger *merger, struct json_object *request);

// These three leave the caller its references. `origin` is {"host", "job", "step", "rank",
// "size"}, where any may be null.
void merger_add_target(struct merger *merger, int64_t pid, struct json_object *origin,
		       struct json_object *reply);
// `failure` is {"pid", "origin", "reason"}.
void merger_add_failure(struct merger *merger, struct json_object *failure);
// What merger_finish() has returned, here or elsewhere. If it is not that, nothing is added, and
// the result says what is wrong with it; it lasts until the next call.
const char *merger_add_merged(struct merger *merger, struct json_object *merged);

// Returns the merged reply, to be released. It has `failed`. With `narrowed`, only some ranks were
// asked for, so the others are not called missing.
struct json_object *merger_finish(struct merger *merger, bool narrowed);
