// Reading our own memory where another thread may unmap it at any time. It takes a descriptor.
#pragma once

#include "libattach/core/reader.h"

// If `memory` is negative, it reads nothing.
struct careful_reader {
	struct reader reader;
	long memory;
};

struct careful_reader careful_reader_open(void);
void careful_reader_close(const struct careful_reader *careful);
