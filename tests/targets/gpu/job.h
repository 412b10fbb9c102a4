// The arguments of every kernel in kernels.cl. The stand-in runs no GPU code: it knows these
// arguments by their first word, and does on the host what the kernels would do.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define FORMAT_CLUSTERS 3 // Of the vendor's packet with which ROCm 7 launches on its newest GPUs.
#define JOB_MAGIC UINT64_C(0x626f6a2d6c6e726b)

struct job {
	uint64_t magic;
	_Atomic uint64_t *sum; // The kernel adds `amount` to it,
	uint64_t amount;
	_Atomic uint64_t *gate; // once this is 0, unless it is NULL.
};
