// A watch's events, from when they are known until they are read.
#pragma once

#include "proto/schema.h"

struct outbox {
	struct schema_kinds unwanted;
	size_t count;
	struct letter *first, *last, *current;
	uint64_t last_seq, last_id;
	int64_t dropped; // For lack of memory.
	struct latt_event event;
};

void outbox_deinit(struct outbox *outbox);

// Copies the event, unless its kind is not wanted.
void outbox_add(struct outbox *outbox, int64_t pid, const struct latt_event *event);
// Valid until the next call; NULL if there is none.
const struct latt_event *outbox_take(struct outbox *outbox);
