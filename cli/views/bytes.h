// Memory from a reply of Print, and its lines as a hex dump.
#pragma once

#include "proto/json.h"

struct bytes {
	uint64_t address;
	size_t count;
	const char *digits; // Two for each.
};

struct bytes bytes_of(struct json_object *reading);
// The number in `size` bytes from that offset, which must lie within them.
uint64_t bytes_number(const struct bytes *bytes, size_t offset, size_t size);
void bytes_dump(FILE *stream, const struct bytes *bytes);
