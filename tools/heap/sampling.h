// Choosing blocks by their bytes. Points fall on the bytes that a thread allocates, half an
// interval to one and a half apart. So a block below half an interval holds at most one, with a
// chance of its size over the interval. Larger blocks are all counted, as themselves.
#pragma once

#include "tools/heap/counters.h"

// 0 to count every block. A thread that is slow to leave one run of the tool can see the next
// one's.
extern _Atomic int64_t sampling_interval;

// One thread's. Zeros at first.
struct sampler {
	int64_t bytes_left;
	uint64_t random;
};

bool sampler_reach_point(struct sampler *sampler, int64_t size);

static inline bool sampling_counts_all(size_t size)
{
	return size >= (size_t)sampling_interval / 2;
}

// Returns true if the block is not chosen, and that is all there is to do.
static inline bool sampler_passes(struct sampler *sampler, size_t size)
{
	return !sampling_counts_all(size) && (sampler->bytes_left -= (int64_t)size ?: 1) >= 0;
}

// For a block that did not pass.
static inline bool sampler_chooses(struct sampler *sampler, size_t size)
{
	return sampling_counts_all(size) || sampler_reach_point(sampler, (int64_t)size ?: 1);
}

static inline struct weight sampling_weight(size_t size)
{
	if (sampling_counts_all(size))
		return (struct weight){ COUNT_PARTS, (int64_t)size };
	return (struct weight){ COUNT_PARTS * sampling_interval / ((int64_t)size ?: 1),
				size ? sampling_interval : 0 };
}
