// The anonymous mappings that we have seen made. Any part of one can go. As blocks.h otherwise.
#pragma once

#include "tools/heap/counters.h"

void mappings_add(const void *address, size_t size, const struct stack *stack);
// Returns whether any was there.
bool mappings_remove(const void *address, size_t size);

void mappings_begin(bool is_new_process);
bool mappings_drain(void);
void mappings_release(void);
