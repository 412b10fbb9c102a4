// Evaluating a seccomp filter for a call whose arguments are only partly known.
#pragma once

#include <linux/filter.h>

#include "libattach/seccomp/needed_calls.h"

// From the mildest to the worst.
enum filter_outcome {
	FILTER_ALLOWS,
	FILTER_HIDES, // The call fails with ENOSYS.
	FILTER_FAILS,
	FILTER_KILLS, // Or raises SIGSYS, or is beyond judging.
};

// The worst that the filter can do to the call, whatever its unknown arguments are.
enum filter_outcome filter_evaluate(const struct sock_filter *program, size_t length,
				    const struct needed_call *call);
