#include "agent/runtimes/names.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/text.h"
#include "proto/hash.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_NAMES 32768
#define MAX_NAME_LENGTH 1023
#define MAX_FILE_NAME_SIZE 256
#define MAX_PROBES 16
#define NAME_BITS 16

static const char *_Atomic texts[MAX_NAMES];
static char pool[(size_t)2 << 20];
static _Atomic size_t pool_used;

static struct name_table code_names;
static _Atomic bool has_code_names;

static const char *copy_of(const char *text, size_t length)
{
	size_t at = atomic_fetch_add(&pool_used, length + 1);
	return at + length < sizeof(pool) ? memcpy(pool + at, text, length) : NULL;
}

uint16_t name_of_text(const char *text)
{
	if (!text)
		return 0;
	size_t length = LESSER(strlen(text), MAX_NAME_LENGTH);
	uint64_t hash = hash_bytes(0, text, length);
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		uint16_t name = (uint16_t)((hash + probe) % (MAX_NAMES - 1) + 1);
		const char *found = texts[name], *copy = found ? NULL : copy_of(text, length);
		if (copy && atomic_compare_exchange_strong(&texts[name], &found, copy))
			return name;
		if (found && strncmp(found, text, length) == 0 && !found[length])
			return name;
	}
	return 0;
}

const char *name_text(uint16_t name)
{
	return texts[name];
}

// An entry is one word, so it cannot tear: the handle, and then the name.
void name_table_set(struct name_table *table, uint64_t handle, uint16_t name)
{
	if (!handle || handle >> (64 - NAME_BITS))
		return;
	uint64_t hash = hash_word(0, handle), entry = handle << NAME_BITS | name;
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		_Atomic uint64_t *place = &table->entries[(hash + probe) % NAME_TABLE_SIZE];
		uint64_t found = *place;
		if ((!found || found >> NAME_BITS == handle) &&
		    atomic_compare_exchange_strong(place, &found, entry))
			return;
	}
	table->entries[hash % NAME_TABLE_SIZE] = entry;
}

uint16_t name_table_get(const struct name_table *table, uint64_t handle)
{
	uint64_t hash = hash_word(0, handle);
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		uint64_t entry = table->entries[(hash + probe) % NAME_TABLE_SIZE];
		if (!entry || entry >> NAME_BITS == handle)
			return (uint16_t)entry;
	}
	return 0;
}

static uint16_t name_of_offset(const char *file, uint64_t offset)
{
	char text[MAX_FILE_NAME_SIZE + HEX_TEXT_SIZE] = "";
	text_append(text, MAX_FILE_NAME_SIZE, file);
	text_append(text, sizeof(text), "+");
	text_put_hex(text + strlen(text), offset);
	return name_of_text(text);
}

uint16_t name_of_code(const void *code)
{
	uint16_t name = name_table_get(&code_names, (uint64_t)code);
	if (name || !agent_lock_if_armed())
		return name;
	const struct object *library = merge_library_at(&agent->registry, (uint64_t)code);
	if (library && library->birth.library.path) {
		name = name_of_offset(path_base_name(library->birth.library.path),
				      (uint64_t)code - library->birth.library.bias);
		name_table_set(&code_names, (uint64_t)code, name);
		has_code_names = true;
	}
	agent_unlock();
	return name;
}

void names_forget_code(void)
{
	if (atomic_exchange(&has_code_names, false))
		FOR_EACH (entry, code_names.entries, NAME_TABLE_SIZE)
			atomic_store_explicit(entry, 0, memory_order_relaxed);
}
