#include "tools/heap/sampling.h"

_Atomic int64_t sampling_interval;

static int64_t draw(struct sampler *sampler, int64_t below)
{
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (int64_t)((sampler->random >> 24) % (uint64_t)below);
}

// As if the points had been falling for ever. Else a thread that allocates little would be missed.
static int64_t draw_first_gap(struct sampler *sampler, int64_t interval)
{
	for (;;) {
		int64_t gap = draw(sampler, interval * 3 / 2);
		if (gap < interval / 2 + draw(sampler, interval))
			return gap;
	}
}

bool sampler_reach_point(struct sampler *sampler, int64_t size)
{
	int64_t interval = sampling_interval;
	if (!interval)
		return true;
	if (!sampler->random) {
		sampler->random = (uint64_t)now_ns() ^ (uintptr_t)sampler;
		sampler->bytes_left = draw_first_gap(sampler, interval) - size;
		if (sampler->bytes_left >= 0)
			return false;
	}
	sampler->bytes_left += interval / 2 + draw(sampler, interval + 1);
	return true;
}
