// What every kernel program begins with.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/kernel_types.h"
#include "bpf/watch.h"

#define INLINE static inline __attribute__((always_inline))
// The verifier follows each way out of a loop through all that comes after. It checks a global
// function by itself, once; but that can take only numbers.
#define CHECKED_ALONE __attribute__((noinline))

// 0 if it is unreadable. We cannot wait for a page that is not in memory.
INLINE uint64_t user_word(uint64_t address)
{
	uint64_t word;
	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}
