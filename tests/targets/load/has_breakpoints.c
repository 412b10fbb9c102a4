// Succeeds if perf lets it set a hardware breakpoint on itself.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = (uintptr_t)main,
		.bp_len = sizeof(long),
	};
	return syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) < 0;
}
