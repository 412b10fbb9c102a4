#include "libattach/base/perf.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/macros.h"

int perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

void perf_ring_copy(const struct perf_event_mmap_page *page, uint64_t position, size_t size,
		    void *ret)
{
	const char *data = (const char *)page + page->data_offset;
	size_t offset = position % page->data_size, first = LESSER(size, page->data_size - offset);
	memcpy(mempcpy(ret, data + offset, first), data, size - first);
}
