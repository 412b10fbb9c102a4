// What a thread has begun in a runtime and not yet ended: a region, a call or a timer. Each becomes
// one event as it ends. An end whose beginning we did not see is passed over.
#pragma once

#include <lateattach/event.h>

#define MAX_OPEN_SPANS 128

struct span {
	enum latt_event_kind kind; // That of its end.
	uint16_t name;		   // See names.h. With 0 it is named by its code.
	uint64_t key;		   // The adapter's, to find it by.
	const void *code;
	uint64_t id;
	int64_t start_ns;
};

struct spans {
	size_t count;
	struct span open[MAX_OPEN_SPANS];
};

// It fills in `id` and `start_ns`, and publishes `enter_kind` unless that is 0. If the thread has
// too many open, the oldest is published with no duration.
void span_begin(struct span span, enum latt_event_kind enter_kind);

// The thread's newest of that kind and key, or NULL.
#define SPAN_ANY_KEY UINT64_MAX
struct span *span_find(enum latt_event_kind kind, uint64_t key);
// Ends that one, if there is one. It has a duration only if it was `seen` to end.
void span_end(enum latt_event_kind kind, uint64_t key, bool seen);

// As hooks go in. Spans of that kind may have ended unseen, and are no longer found.
void spans_forget(enum latt_event_kind kind);
