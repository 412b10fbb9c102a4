// The names of regions, timers and roles, which any thread may need at any time. Nothing here takes
// a lock unless it says so, and all of it outlasts a detach and a fork.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The one number of a text, which is cut at 1,023 bytes. 0 for NULL, or if there is no room.
uint16_t name_of_text(const char *text);
// Valid for good. NULL for 0.
const char *name_text(uint16_t name);

// As "libm.so.6+0x1a2b"; or 0. The first time for an address, it takes the agent's lock.
uint16_t name_of_code(const void *code);
// When a library may have been unloaded.
void names_forget_code(void);

#define NAME_TABLE_SIZE 8192

// The names of handles. Where it is crowded, a new handle takes the place of an old one.
struct name_table {
	_Atomic uint64_t entries[NAME_TABLE_SIZE];
};

void name_table_set(struct name_table *table, uint64_t handle, uint16_t name);
// 0 if it has none.
uint16_t name_table_get(const struct name_table *table, uint64_t handle);
