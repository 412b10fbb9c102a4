// Working out where this process's glibc keeps the loader's private fields. Distributions backport
// changes, so version numbers mislead; each offset is found by a value that we know it must hold.
#pragma once

#include "libattach/loader/loader.h"

// Fills in the loader's half of the layout, and `loader->libc`. Early in start-up some stays 0.
void calibrate_loader(struct loader *loader);

// A number that changes whenever a library is added or removed; 0 if that is unknown.
uint64_t calibrate_change_count(const struct loader *loader);
