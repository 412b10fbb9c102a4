// The core's only way to a process's memory. The engine reads another process through it, and the
// agent its own.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
	// All or nothing.
	bool (*read)(const struct reader *reader, uint64_t address, void *buffer, size_t size);
};

#ifdef LATT_TOOL_AGENT
// Reads this process's own memory, which the caller knows to be mapped.
extern const struct reader own_memory;
// Every load and unload walks the lists, so the agent spares itself the call.
#define IS_AT_HAND(reader, address) ((reader) == &own_memory && (address) >= 4096)
#else
#define IS_AT_HAND(reader, address) false
#endif

static inline bool read_bytes(const struct reader *reader, uint64_t address, void *buffer,
			      size_t size)
{
	if (!IS_AT_HAND(reader, address))
		return reader->read(reader, address, buffer, size);
	__builtin_memcpy(buffer, (const void *)address, size);
	return true;
}

// Returns the bytes, which it may have had to copy to `buffer`; or NULL.
static inline const void *view_bytes(const struct reader *reader, uint64_t address, void *buffer,
				     size_t size)
{
	if (IS_AT_HAND(reader, address))
		return (const void *)address;
	return reader->read(reader, address, buffer, size) ? buffer : NULL;
}

#define READ_VALUE(reader, address, pointer) \
	read_bytes(reader, address, pointer, sizeof(*(pointer)))

// For where 0 and unreadable mean the same.
static inline uint64_t read_word_or_0(const struct reader *reader, uint64_t address)
{
	uint64_t word;
	return READ_VALUE(reader, address, &word) ? word : 0;
}

// The word at `offset` in a local copy of some structure.
static inline uint64_t word_at(const void *copy, size_t offset)
{
	uint64_t word;
	__builtin_memcpy(&word, (const char *)copy + offset, sizeof(word));
	return word;
}

static inline uint32_t int_at(const void *copy, size_t offset)
{
	uint32_t value;
	__builtin_memcpy(&value, (const char *)copy + offset, sizeof(value));
	return value;
}

// Copies a string, cut to fit `size`, and returns its whole length; -1 if it is unreadable or
// longer than MAX_STRING_LENGTH.
#define MAX_STRING_LENGTH (1 << 20)
long read_string(const struct reader *reader, uint64_t address, char *buffer, size_t size);

// Whether the string at `address` is `expected`.
bool read_string_equals(const struct reader *reader, uint64_t address, const char *expected);

// How a walk over a structure that can change, or be damaged, ended.
enum walk_result {
	WALK_DONE,
	WALK_UNREADABLE, // A pointer led nowhere.
	WALK_BROKEN,	 // The links disagree, or loop.
	WALK_TOO_LONG,	 // Past a named limit.
	WALK_STOPPED,	 // The visitor asked to stop.
};
