// Bytes that are put together or taken apart, and the wrappings that a profile travels in.
#pragma once

#include <stdbool.h>
#include <string.h>

// Zeros are an empty buffer.
struct buffer {
	char *data; // buffer_append() leaves a NUL after it.
	size_t size, capacity;
	bool failed; // Memory ran out. Checking this once, at the end, is enough.
};

void buffer_deinit(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit)))

// Makes room for so many more bytes, and a NUL. Returns whether it could.
bool buffer_grow(struct buffer *buffer, size_t more);
void buffer_append(struct buffer *buffer, const void *data, size_t size);

struct cursor {
	const char *at, *end;
};

// `ret` may be NULL.
static inline bool cursor_take(struct cursor *cursor, void *ret, size_t size)
{
	if (size > (size_t)(cursor->end - cursor->at))
		return false;
	if (ret)
		memcpy(ret, cursor->at, size);
	cursor->at += size;
	return true;
}

// Each of these appends to `ret`.
void buffer_gzip(const struct buffer *plain, struct buffer *ret);
// Returns what is wrong, with `*offset_ret`; or NULL.
const char *buffer_gunzip(const char *data, size_t size, size_t limit, struct buffer *ret,
			  size_t *offset_ret);
void buffer_to_base64(const struct buffer *plain, struct buffer *ret);
// Returns false, with `*offset_ret`, if it is not base64.
bool buffer_from_base64(const char *text, struct buffer *ret, size_t *offset_ret);
