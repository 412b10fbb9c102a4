// Code of ours at addresses that we cannot choose freely. Its pages are never unmapped, as a thread
// may be on its way there, and a child keeps them. All of this needs the loader's lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Whether a jump can go at that address. The first keeps out of the way of the heap's growth too.
bool pad_has_good_room(uint64_t address);
bool pad_has_room(uint64_t address);

// Puts a jump there. Returns 0 or an errno value.
int pad_jump(uint64_t address, uint64_t to);
// The same, to a copy of `code` that is placed within reach.
int pad_jump_to_code(uint64_t address, const void *code, size_t size);
