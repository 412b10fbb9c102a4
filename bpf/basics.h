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
