#include "libattach/trace/sample.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "libattach/base/perf.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"

// A record's size has 16 bits.
#define DATA_SIZE 65536
#define STACK_SIZE (DATA_SIZE - 512)
#define RING_SIZE (CPU_PAGE_SIZE + DATA_SIZE)
#define PERIOD_NS 50000

// The kernel gives a stack no more room than is left of the address space, so the record is shorter
// for a main thread without ASLR.
struct record {
	struct perf_event_header header;
	uint64_t abi;
	uint64_t registers[ARCH_SAMPLE_REGISTERS];
	uint64_t room;
	char stack[]; // `room` bytes, and then the number of them that are real.
};

static int open_event(pid_t tid, bool exclude_kernel)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER3,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = PERIOD_NS,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.disabled = 1,
		.exclude_kernel = exclude_kernel,
		.wakeup_events = 1,
		.sample_regs_user = ARCH_SAMPLE_MASK,
		.sample_stack_user = STACK_SIZE,
	};
	return perf_open(&attributes, tid, PERF_ANY_CPU);
}

bool sampler_init(struct sampler *sampler, const struct latt_process *process, pid_t tid)
{
	// An ordinary user may be allowed only the moments at which the thread is in its own code.
	*sampler = (struct sampler){ open_event(tid, false) };
	if (sampler->fd < 0 && errno == EACCES)
		sampler->fd = open_event(tid, true);
	if (sampler->fd < 0)
		return false;
	void *ring = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, sampler->fd, 0);
	sampler->ring = ring == MAP_FAILED ? NULL : ring;
	// The id may have passed to a thread of another process.
	if (sampler->ring && task_exists(process, tid) &&
	    ioctl(sampler->fd, PERF_EVENT_IOC_REFRESH, 1) == 0)
		return true;
	sampler_deinit(sampler);
	return false;
}

void sampler_deinit(struct sampler *sampler)
{
	if (sampler->ring)
		munmap(sampler->ring, RING_SIZE);
	close_if_open(&sampler->fd);
	*sampler = (struct sampler){ -1 };
}

// Where the kernel has lowered perf_event_max_sample_rate to one sample a tick, a record of
// throttling comes before even the first. We free no room, so the ring never wraps.
static const struct record *find_sample(const struct perf_event_mmap_page *page)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t position = 0; position < head;) {
		const struct record *record =
			(const void *)((const char *)page + CPU_PAGE_SIZE + position);
		if (record->header.type == PERF_RECORD_SAMPLE)
			return record;
		position += record->header.size;
	}
	return NULL;
}

bool sampler_read(const struct sampler *sampler, struct sample *ret)
{
	const struct record *record = find_sample(sampler->ring);
	if (!record || record->abi != PERF_SAMPLE_REGS_ABI_64 || record->room > STACK_SIZE)
		return false;
	uint64_t real = 0;
	if (record->room)
		memcpy(&real, record->stack + record->room, sizeof(real));
	arch_registers_from_sample(record->registers, &ret->registers);
	ret->stack = record->stack;
	ret->stack_size = real;
	return true;
}
