// Numbers on the command line.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A decimal number, zero or more.
bool quantity_parse_count(const char *text, int64_t *ret);

// A positive decimal number that fits a pid_t.
bool quantity_parse_id(const char *text, int32_t *ret);

// A positive number, perhaps with a fraction, then ms, s, m, h or nothing for seconds. It is
// rounded up to a millisecond.
bool quantity_parse_duration(const char *text, int64_t *ms_ret);

// A positive number of bytes, perhaps followed by K, M or G for powers of 1,024.
bool quantity_parse_size(const char *text, int64_t *ret);
