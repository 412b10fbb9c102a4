// An event as self-contained bytes: the form that it has in the channel and in the agent's queues.
#pragma once

#include <lateattach/event.h>

// Where a record goes. It may be in two pieces, as at the end of a ring. Their sizes are
// multiples of 8, as a record's is.
struct record_space {
	unsigned char *first;
	size_t first_size;
	unsigned char *second;
	size_t second_size;
};

// Writes as much of the record as fits and returns its whole size. The kind must be in the schema.
// `tool` stands in for the event's own.
size_t record_encode_from(const char *tool, const struct latt_event *event,
			  const struct record_space *space);

static inline size_t record_encode(const struct latt_event *event, const struct record_space *space)
{
	return record_encode_from(event->tool, event, space);
}

static inline size_t record_size(const struct latt_event *event)
{
	return record_encode(event, &(struct record_space){ 0 });
}

// Parses untrusted bytes; returns false if they are damaged. Strings in the result point into
// `data`. `fields` has room for LATT_MAX_FIELDS, or is NULL where no LATT_EVENT_RECORD can come.
// Fields that the writer did not know are unknown, and those that we do not know are left out.
bool record_decode(const void *data, size_t size, struct latt_field *fields,
		   struct latt_event *ret);
// Whether that refuses them because their kind is a later release's.
bool record_is_of_later_kind(const void *data, size_t size);
