#include "agent/gpu/timing.h"

#include "agent/gpu/gpu.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define CLOCK_SAMPLES 5

// A kernel may be waiting for something that the program does only after launching it.
#define SERIAL_PATIENCE_NS NS_PER_S
#define SERIAL_POLL_NS (20 * NS_PER_US)

// The quickest of a few readings is best.
int64_t gpu_clock_offset_ns(int64_t (*read_ns)(void))
{
	int64_t best_ns = INT64_MAX, offset_ns = 0;
	for (int i = 0; i < CLOCK_SAMPLES; i++) {
		int64_t before_ns = sys_now_ns();
		int64_t theirs_ns = read_ns();
		int64_t took_ns = sys_now_ns() - before_ns;
		if (took_ns < best_ns) {
			best_ns = took_ns;
			offset_ns = before_ns + took_ns / 2 - theirs_ns;
		}
	}
	return offset_ns;
}

bool gpu_is_serialising(void)
{
	return gpu_flags() & LATT_GPU_SERIALISE;
}

bool gpu_waits_on(int64_t since_ns)
{
	if (!gpu_is_serialising() || sys_now_ns() - since_ns > SERIAL_PATIENCE_NS)
		return false;
	sys_sleep_ns(SERIAL_POLL_NS);
	return true;
}
