// Bytes that grow, and the wrappings that a profile travels in.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Zeros are an empty buffer.
struct buffer {
	char *data; // With a NUL after it.
	size_t size, capacity;
	bool failed; // Memory ran out. Checking this once, at the end, is enough.
};

void buffer_deinit(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit)))

void buffer_append(struct buffer *buffer, const void *data, size_t size);

// Each of these appends to `ret`.
void buffer_gzip(const struct buffer *plain, struct buffer *ret);
// Returns what is wrong, with `*offset_ret`; or NULL.
const char *buffer_gunzip(const char *data, size_t size, size_t limit, struct buffer *ret,
			  size_t *offset_ret);
void buffer_to_base64(const struct buffer *plain, struct buffer *ret);
// Returns false, with `*offset_ret`, if it is not base64.
bool buffer_from_base64(const char *text, struct buffer *ret, size_t *offset_ret);
