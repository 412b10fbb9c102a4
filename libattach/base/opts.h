// Option structures from callers that may be older or newer than the library.
#pragma once

#include "libattach/base/error.h"

// Copies what both sides know of, and zeroes the rest. `given` may be NULL.
struct latt_error *opts_copy(const void *given, void *ret, size_t size);

struct latt_error *opts_check_flags(uint32_t flags, uint32_t known_flags);

// Does both, and fills in the default timeout.
struct latt_error *opts_read(const struct latt_opts *given, uint32_t known_flags,
			     struct latt_opts *ret);
