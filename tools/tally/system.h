// Time, locks and capped memory, for code that runs inside an allocator or a signal handler. None
// of it changes errno, or is a cancellation point.
#pragma once

#include <lateattach/tool.h>
#include <stdatomic.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void system_init(struct latt_tool *tool, size_t memory_limit);

int64_t now_ns(void);
void doze(void);

// Zeroed, and left out of a child. Returns NULL past the limit.
void *memory_map(size_t size);
// It accepts NULL.
void memory_unmap(void *memory, size_t size);
size_t memory_used(void);
size_t memory_limit(void);

// A lock that gives up. Its holder may be this very thread, below a signal handler, or one that a
// garbage collector has parked. Zeros are a free one.
struct guard {
	_Atomic uintptr_t holder;
	_Atomic bool is_stuck;
};

bool guard_wait(struct guard *guard);

static inline bool guard_try(struct guard *guard)
{
	uintptr_t nobody = 0;
	return atomic_compare_exchange_strong(&guard->holder, &nobody,
					      (uintptr_t)__builtin_thread_pointer());
}

static inline bool guard_enter(struct guard *guard)
{
	return guard_try(guard) || guard_wait(guard);
}

static inline void guard_leave(struct guard *guard)
{
	atomic_store_explicit(&guard->holder, 0, memory_order_release);
}

// Returns false if its holder stays inside.
static inline bool guard_drain(struct guard *guard)
{
	if (!guard_enter(guard))
		return false;
	guard_leave(guard);
	return true;
}
