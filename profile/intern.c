#include "profile/intern.h"

#include <stdlib.h>
#include <string.h>

#include "proto/hash.h"

#define FIRST_CAPACITY 16
#define MAX_CAPACITY (1U << 30)

struct interned {
	uint32_t hash, size;
	char data[];
};

void intern_deinit(struct intern *table)
{
	for (uint32_t id = 0; id < table->count; id++)
		free(table->entries[id]);
	free(table->entries);
	free(table->slots);
	*table = (struct intern){ 0 };
}

// The slot that holds it, or else the one that would.
static uint32_t *find_slot(const struct intern *table, uint32_t hash, const void *data, size_t size)
{
	uint32_t mask = 2 * table->capacity - 1;
	for (uint32_t at = hash & mask;; at = (at + 1) & mask) {
		uint32_t *slot = &table->slots[at];
		const struct interned *entry = *slot ? table->entries[*slot - 1] : NULL;
		if (!entry || (entry->hash == hash && entry->size == size &&
			       memcmp(entry->data, data, size) == 0))
			return slot;
	}
}

static bool grow(struct intern *table)
{
	uint32_t capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
	struct interned **entries =
		capacity > MAX_CAPACITY
			? NULL
			: reallocarray(table->entries, capacity, sizeof(struct interned *));
	if (!entries)
		return false;
	table->entries = entries;
	uint32_t *slots = calloc(2 * (size_t)capacity, sizeof(*slots));
	if (!slots)
		return false;
	free(table->slots);
	table->slots = slots;
	table->capacity = capacity;
	for (uint32_t id = 0; id < table->count; id++)
		*find_slot(table, entries[id]->hash, entries[id]->data, entries[id]->size) = id + 1;
	return true;
}

static uint32_t hash_of(const void *data, size_t size)
{
	return (uint32_t)hash_bytes(size, data, size);
}

uint32_t intern_find(const struct intern *table, const void *data, size_t size)
{
	return table->count ? *find_slot(table, hash_of(data, size), data, size) - 1 : INTERN_NONE;
}

uint32_t intern_add(struct intern *table, const void *data, size_t size)
{
	if (size >= UINT32_MAX || (table->count == table->capacity && !grow(table)))
		return INTERN_NONE;
	uint32_t hash = hash_of(data, size), *slot = find_slot(table, hash, data, size);
	if (*slot)
		return *slot - 1;
	struct interned *entry = malloc(sizeof(*entry) + size + 1);
	if (!entry)
		return INTERN_NONE;
	*entry = (struct interned){ hash, (uint32_t)size };
	*(char *)mempcpy(entry->data, data, size) = '\0';
	table->entries[table->count] = entry;
	*slot = ++table->count;
	return *slot - 1;
}

const void *intern_data(const struct intern *table, uint32_t id)
{
	return table->entries[id]->data;
}

size_t intern_size(const struct intern *table, uint32_t id)
{
	return table->entries[id]->size;
}
