// "Did you mean": the few names that are closest to one that was not found.
#pragma once

#include "libattach/print/printing.h"

#define NEAR_COUNT 3

// Set the first two, and leave the rest zero.
struct near {
	struct printing *printing;
	const char *wanted;
	size_t count;
	struct near_name {
		const char *name;
		size_t distance;
	} best[NEAR_COUNT];
};

void near_offer(struct near *near, const char *name);

// "did you mean a or b?", or `otherwise`.
const char *near_advice(const struct near *near, const char *otherwise);
