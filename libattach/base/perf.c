#include "libattach/base/perf.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libattach/base/file.h"
#include "proto/macros.h"

#define MAX_CPUS 8192 // The most that Linux can be built for.

int perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

// A container may lack /sys, or be shown a list that is made up. Affinities have real numbers.
struct ranges perf_cpus(pid_t pid)
{
	struct ranges cpus = { 0 };
	char online[4096];
	if (file_read_at(AT_FDCWD, online, sizeof(online), "/sys/devices/system/cpu/online") > 0) {
		*strchrnul(online, '\n') = '\0';
		ranges_parse(&cpus, online);
	}
	const pid_t owners[] = { pid, 0 };
	FOR_EACH (owner, owners, ARRAY_SIZE(owners)) {
		cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
		if (sched_getaffinity(*owner, sizeof(allowed), allowed) < 0)
			continue;
		for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
			if (CPU_ISSET_S(cpu, sizeof(allowed), allowed))
				ranges_add(&cpus, cpu, cpu);
	}
	return cpus;
}

void perf_ring_copy(const struct perf_event_mmap_page *page, uint64_t position, size_t size,
		    void *ret)
{
	const char *data = (const char *)page + page->data_offset;
	size_t offset = position % page->data_size, first = LESSER(size, page->data_size - offset);
	memcpy(mempcpy(ret, data + offset, first), data, size - first);
}
