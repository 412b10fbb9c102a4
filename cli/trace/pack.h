// Filling a buffer as the command line does: it exits if memory runs out, so nothing is checked.
#pragma once

#include "cli/message.h"
#include "profile/buffer.h"

// Returns the new bytes, which are not set.
static inline char *pack_extend(struct buffer *pack, size_t size)
{
	if (size >= pack->capacity - pack->size && !buffer_grow(pack, size))
		message_out_of_memory();
	pack->size += size;
	return pack->data + pack->size - size;
}

static inline void pack_put(struct buffer *pack, const void *data, size_t size)
{
	memcpy(pack_extend(pack, size), data, size);
}

// With no NUL after it. A byte that is not UTF-8 becomes \xNN.
void pack_put_text(struct buffer *pack, const char *text);
