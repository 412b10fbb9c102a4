// Linked into a library, this keeps the loader's lock, and the CPU, for 5 ms of each load.
#include "clock.h"

__attribute__((constructor)) static void take_long(void)
{
	for (int64_t end_ns = now_ns() + 5000000; now_ns() < end_ns;)
		;
}
