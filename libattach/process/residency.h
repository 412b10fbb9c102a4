// Which of a process's memory is in RAM.
#pragma once

#include "libattach/process/maps.h"

// Of these addresses, `resident` bytes are; if that is not all of them, nothing says which.
struct resident_run {
	uint64_t start, end;
	uint64_t resident;
};

struct residency {
	struct maps *maps;
	size_t count;
	struct resident_run *runs; // By address.
};

// `directory` is a live thread's in /proc, and nothing else is shared, so any thread may call this.
// It must be deinitialised even if this fails.
bool residency_init(struct residency *residency, int directory);
void residency_deinit(struct residency *residency);

// In bytes. Neighbouring ranges add up exactly.
uint64_t residency_within(const struct residency *residency, uint64_t start, uint64_t end);
// False if the page there is known not to be resident.
bool residency_may_hold(const struct residency *residency, uint64_t address);
