#include "agent/base/lasting.h"

#include <string.h>

#include "agent/base/arena.h"
#include "proto/hash.h"

#define TEXT_BUCKETS 512

struct text {
	struct text *next;
	char bytes[];
};

static struct arena arena;
static struct text *texts[TEXT_BUCKETS];

void *lasting_allocate(size_t size)
{
	void *memory = arena_allocate(&arena, size);
	return memory ? memset(memory, 0, size) : NULL;
}

void lasting_release(void *memory, size_t size)
{
	if (memory)
		arena_release(&arena, memory, size);
}

bool lasting_holds(const void *address)
{
	return arena_holds(&arena, address);
}

const char *lasting_text(const char *bytes)
{
	if (!bytes)
		return NULL;
	size_t size = strlen(bytes) + 1;
	struct text **bucket = &texts[hash_bytes(0, bytes, size) % TEXT_BUCKETS], *text = *bucket;
	while (text && strcmp(text->bytes, bytes) != 0)
		text = text->next;
	if (!text && (text = arena_allocate(&arena, sizeof(*text) + size))) {
		text->next = *bucket;
		memcpy(text->bytes, bytes, size);
		*bucket = text;
	}
	return text ? text->bytes : NULL;
}
