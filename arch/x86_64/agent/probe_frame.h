// The registers at a probe point, as probe_entry.S lays them out.
#pragma once

#include <stdint.h>

struct probe_frame {
	const unsigned char *vectors; // In the layout of fxsave.
	uint64_t registers[16];	      // In the order of their encoding: rax, rcx, rdx and so on.
};
