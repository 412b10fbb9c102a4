// Recognising CUDA's driver, whose state cannot be read.
#include "libattach/core/runtime.h"

static const struct runtime_row rows[] = {
	{ "cuda", "driver", "cuInit", "libcuda." },
	{ 0 },
};
RUNTIME_ROWS(rows);
