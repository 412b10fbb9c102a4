// What keeps any symbol from taking much stack or time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Sharing lets a short symbol stand for endless work, even for work that writes nothing.
enum {
	MAX_STEPS = 1 << 20
};

// Recursion is limited in bytes and not in levels, so the promise of 16 KiB holds whatever frames a
// compiler makes. The difference is for the calls that do not recurse.
#ifdef DEMANGLE_SANITIZED
enum {
	RECURSION_BYTES = 64 * 1024
};
#else
enum {
	RECURSION_BYTES = 13 * 1024
};
#endif

// What the caller has on the stack counts too.
__attribute__((always_inline)) static inline uintptr_t stack_limit_from_here(void)
{
	return (uintptr_t)__builtin_frame_address(0) - RECURSION_BYTES;
}

static inline bool stack_is_used_up(uintptr_t limit)
{
	return (uintptr_t)__builtin_frame_address(0) < limit;
}
