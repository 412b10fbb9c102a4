#include "tools/tally/table.h"

#include <string.h>

#include "tools/tally/libraries.h"

#define UNIT 64
#define CHUNK_SIZE ((size_t)128 << 10)
#define UNITS_PER_CHUNK (CHUNK_SIZE / UNIT)
#define MAX_CHUNKS ((1U << TABLE_ID_BITS) / UNITS_PER_CHUNK)
#define LIMIT_PER_BUCKET 2048
#define MAX_TEXT_SIZE 4096
#define MIX 0x9e3779b97f4a7c15ULL

// An id counts units through all chunks, from 1.
static char *chunks[MAX_CHUNKS];
static _Atomic uint32_t *buckets;
static size_t bucket_count;
static struct entry *overflow;
static const char *overflow_text;

static struct {
	_Alignas(64) struct guard guard;
	uint32_t next_id;
	struct entry *newest;
} growth;

struct entry *table_entry(uint32_t id)
{
	return (struct entry *)(chunks[id / UNITS_PER_CHUNK] + id % UNITS_PER_CHUNK * UNIT);
}

struct entry *table_next(const struct entry *entry)
{
	if (!entry)
		return overflow;
	return entry->newer ? table_entry(entry->newer) : NULL;
}

static _Atomic uint32_t *bucket_of(uint64_t hash)
{
	return &buckets[(hash * MIX >> 32) & (bucket_count - 1)];
}

// These two need the guard.
static struct entry *allocate(uint64_t hash, size_t extra)
{
	uint32_t units = (offsetof(struct entry, frames) + extra + UNIT - 1) / UNIT;
	uint32_t id = growth.next_id;
	if (id % UNITS_PER_CHUNK + units > UNITS_PER_CHUNK)
		id += UNITS_PER_CHUNK - id % UNITS_PER_CHUNK;
	size_t chunk = id / UNITS_PER_CHUNK;
	if (chunk == MAX_CHUNKS || (!chunks[chunk] && !(chunks[chunk] = memory_map(CHUNK_SIZE))))
		return NULL;
	growth.next_id = id + units;
	struct entry *entry = table_entry(id);
	entry->id = id;
	entry->hash = hash;
	return entry;
}

static void publish(struct entry *entry)
{
	entry->next_in_bucket = *bucket_of(entry->hash);
	*bucket_of(entry->hash) = entry->id;
	if (entry->is_text)
		return;
	if (growth.newest)
		growth.newest->newer = entry->id;
	growth.newest = entry;
}

#define FOR_EACH_WITH_HASH(entry, wanted)                                            \
	for (uint32_t id_ = *bucket_of(wanted); id_ && ((entry) = table_entry(id_)); \
	     id_ = (entry)->next_in_bucket)                                          \
		if ((entry)->hash == (wanted))

static bool has_libraries_of_today(struct entry *entry)
{
	uint32_t epoch = libraries_epoch;
	if (entry->epoch == epoch)
		return true;
	for (size_t i = 0; i < entry->depth; i++)
		if (entry->frames[i] != libraries_frame(entry->frames[i]))
			return false;
	entry->epoch = epoch;
	return true;
}

static struct entry *look_up(uint64_t hash, const struct stack *stack, const char *label,
			     const struct entry *parent)
{
	struct entry *entry;
	FOR_EACH_WITH_HASH (entry, hash) {
		if (entry->is_text || entry->depth != stack->depth || entry->label != label ||
		    entry->parent != parent || entry->truncated != stack->truncated)
			continue;
		uint64_t difference = 0;
		for (size_t i = 0; i < stack->depth; i++)
			difference |= entry->frames[i] ^ stack->frames[i];
		if (!FRAME_ADDRESS(difference) && has_libraries_of_today(entry))
			return entry;
	}
	return NULL;
}

static struct entry *add(uint64_t hash, const struct stack *stack, const char *label,
			 struct entry *parent)
{
	struct entry *entry = allocate(hash, stack->depth * sizeof(uint64_t));
	if (!entry)
		return overflow;
	entry->epoch = libraries_epoch;
	entry->label = label;
	entry->parent = parent;
	entry->depth = stack->depth;
	entry->truncated = stack->truncated;
	for (size_t i = 0; i < stack->depth; i++)
		entry->frames[i] = libraries_frame(stack->frames[i]);
	publish(entry);
	return entry;
}

struct entry *table_find(const struct stack *stack, const char *label, struct entry *parent)
{
	uint64_t hash = (uintptr_t)label ^ (uintptr_t)parent;
	for (size_t i = 0; i < stack->depth; i++)
		hash = (hash << 23 | hash >> 41) + stack->frames[i] * MIX;
	struct entry *entry = look_up(hash, stack, label, parent);
	if (entry || !guard_enter(&growth.guard))
		return entry ?: overflow;
	entry = look_up(hash, stack, label, parent) ?: add(hash, stack, label, parent);
	guard_leave(&growth.guard);
	return entry;
}

bool table_is_overflow(const struct entry *entry)
{
	return entry == overflow;
}

static const char *look_up_text(uint64_t hash, const char *text, size_t length)
{
	struct entry *entry;
	FOR_EACH_WITH_HASH (entry, hash)
		if (entry->is_text && entry->depth == length &&
		    !memcmp(entry->frames, text, length))
			return (const char *)entry->frames;
	return NULL;
}

static const char *add_text(uint64_t hash, const char *text, size_t length)
{
	struct entry *entry = allocate(hash, length + 1);
	if (!entry)
		return overflow_text;
	entry->is_text = true;
	entry->depth = length;
	memcpy(entry->frames, text, length);
	publish(entry);
	return (const char *)entry->frames;
}

const char *table_text(const char *text)
{
	size_t length = strnlen(text, MAX_TEXT_SIZE);
	uint64_t hash = 0;
	for (size_t i = 0; i < length; i++)
		hash = (hash + (unsigned char)text[i]) * MIX;
	const char *copy = look_up_text(hash, text, length);
	if (copy || !guard_enter(&growth.guard))
		return copy ?: overflow_text;
	copy = look_up_text(hash, text, length) ?: add_text(hash, text, length);
	guard_leave(&growth.guard);
	return copy;
}

uint32_t table_id_of_text(const char *text)
{
	return ((const struct entry *)(text - offsetof(struct entry, frames)))->id;
}

const char *table_text_of_id(uint32_t id)
{
	return (const char *)table_entry(id)->frames;
}

bool table_create(void)
{
	for (size_t i = 0; i < MAX_CHUNKS && chunks[i]; i++)
		chunks[i] = NULL; // A parent's.
	growth = (__typeof__(growth)){ .next_id = 1 };
	overflow = NULL;
	overflow_text = NULL;
	for (bucket_count = 1024; bucket_count < memory_limit() / LIMIT_PER_BUCKET &&
				  bucket_count < 1U << (TABLE_ID_BITS - 2);)
		bucket_count *= 2;
	buckets = memory_map(bucket_count * sizeof(*buckets));
	overflow_text = buckets ? table_text("[over the limit]") : NULL;
	if (overflow_text)
		overflow = table_find(&(struct stack){ .truncated = true }, overflow_text, NULL);
	return overflow;
}

void table_destroy(void)
{
	for (size_t i = 0; i < MAX_CHUNKS; i++)
		memory_unmap(chunks[i], CHUNK_SIZE);
	memory_unmap((void *)buckets, bucket_count * sizeof(*buckets));
}
