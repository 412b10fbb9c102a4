// Numbering byte strings: equal ones get one number, counted from 0 in order of arrival.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INTERN_NONE UINT32_MAX

// Zeros are an empty table.
struct intern {
	uint32_t count;
	struct interned **entries;
	uint32_t *slots; // A number plus one, or 0. There are twice as many as `entries` has room
			 // for.
	uint32_t capacity;
};

void intern_deinit(struct intern *table);

// Returns INTERN_NONE if out of memory.
uint32_t intern_add(struct intern *table, const void *data, size_t size);
// Returns INTERN_NONE if it is not there.
uint32_t intern_find(const struct intern *table, const void *data, size_t size);

// The copy, which never moves, is aligned for any integer and has a NUL after it.
const void *intern_data(const struct intern *table, uint32_t id);
size_t intern_size(const struct intern *table, uint32_t id);
