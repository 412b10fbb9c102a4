// What tracefs says of a tracepoint: its number, and the layout of its records.
#pragma once

#include "cli/message.h"
#include "cli/trace/fields.h"
#include "cli/trace/pack.h"

struct tracepoint {
	char name[128]; // As "sched:sched_switch".
	uint32_t id;
	int field_count;
	struct tracepoint_field {
		char name[64];
		uint32_t offset, size;
		bool is_signed, is_pointer, is_array, is_text;
		bool is_elsewhere, is_relative; // It holds the place and size of its data.
	} fields[LATT_MAX_FIELDS];
};

// Appends those that match and are not there yet, to an array that is to be freed. It reports
// failure, which no match is.
enum exit_status tracefs_find(const char *pattern, struct tracepoint **list, size_t *count);

// Adds a record's fields to the event, as far as they fit. Texts are kept in `texts`.
void tracefs_decode(const struct tracepoint *tracepoint, const char *record, size_t size,
		    struct buffer *texts, struct read_event *read);
