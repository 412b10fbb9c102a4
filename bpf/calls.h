// What the programs that count calls and the engine say to each other.
#pragma once

#include <stdint.h>

#define CALLS_MAX_SITES 65536

// One function, as called from one place.
struct call_site {
	uint32_t process, function; // The upper and lower half of its probe's cookie.
	uint64_t return_address;
};

struct call_counts {
	uint64_t calls;
	uint64_t timed, time_ns; // Of the calls whose return was seen.
};
