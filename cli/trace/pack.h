// Bytes that are put together, or taken apart.
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

struct pack {
	char *data; // To be freed.
	size_t size, capacity;
};

void pack_grow(struct pack *pack, size_t more);

// Returns the new bytes, which are not set.
static inline char *pack_extend(struct pack *pack, size_t size)
{
	if (size >= pack->capacity - pack->size)
		pack_grow(pack, size);
	pack->size += size;
	return pack->data + pack->size - size;
}

static inline void pack_put(struct pack *pack, const void *data, size_t size)
{
	memcpy(pack_extend(pack, size), data, size);
}

// With no NUL after it. A byte that is not UTF-8 becomes \xNN.
void pack_put_text(struct pack *pack, const char *text);

// Writes at that place in a file. Returns how much it wrote; if that is not all, errno says why.
size_t pack_write(const char *data, size_t size, int fd, off_t offset);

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
