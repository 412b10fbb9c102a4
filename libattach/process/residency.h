// Which of a process's memory is in RAM.
#pragma once

#include "libattach/process/maps.h"

// Of these addresses, `resident` bytes are; if that is not all of them, nothing says which.
struct resident_run {
	uint64_t start, end;
	uint64_t resident;
};

struct residency {
	struct maps_cursor *maps;
	size_t count;
	struct resident_run *runs; // By address.
};

// `directory` is a live thread's in /proc, and nothing else is shared, so any thread may call this.
// `high_address` is some mapping's, and the higher the quicker. It must be deinitialised even if
// this fails.
bool residency_init(struct residency *residency, int directory, uint64_t high_address);
void residency_deinit(struct residency *residency);

// In bytes. Neighbouring ranges add up exactly.
uint64_t residency_within(const struct residency *residency, uint64_t start, uint64_t end);
// The first address from `address` on that may be resident, or UINT64_MAX.
uint64_t residency_next(const struct residency *residency, uint64_t address);
// False if the page there is known not to be resident.
bool residency_may_hold(const struct residency *residency, uint64_t address);
