#include "libattach/profile/rings.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "cpu.h"
#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/cpus.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"

#define ALL_RINGS_SIZE ((size_t)32 << 20)
#define LARGEST_RING ((size_t)2 << 20)
#define SMALLEST_RING ((size_t)128 << 10)
#define SAMPLES_PER_RING 16		    // At least.
#define LARGEST_STACK ((size_t)65536 - 512) // A record's size has 16 bits.
#define QUEUE_LIMIT ((size_t)64 << 20)
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)

// What ends each record but a sample.
struct trailer {
	uint32_t pid, tid;
	uint64_t time_ns, event;
};

static struct perf_event_attr attributes_for(uint64_t config)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = PERF_ATTR_SIZE_VER3,
					 .config = config,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC };
}

static void close_rings(struct rings *rings)
{
	FOR_EACH (ring, rings->each, rings->cpu_count) {
		if (ring->page)
			munmap(ring->page, CPU_PAGE_SIZE + rings->size);
		close_if_open(&ring->fd);
		*ring = (struct ring){ -1 };
	}
}

// An event that is inherited must be for one CPU. Each CPU's ring belongs to an idle event of our
// own, since any thread of the target's may exit.
static struct latt_error *open_rings(struct rings *rings, struct ranges *cpus)
{
	struct perf_event_attr idle = attributes_for(PERF_COUNT_SW_DUMMY);
	for (size_t cpu = 0; cpu < rings->cpu_count; cpu++) {
		if (!ranges_contain(cpus, (int64_t)cpu))
			continue;
		struct ring *ring = &rings->each[cpu];
		ring->fd = perf_open(&idle, 0, (int)cpu);
		if (ring->fd < 0)
			return error_from_errno(errno, "cannot open a perf event");
		void *memory = mmap(NULL, CPU_PAGE_SIZE + rings->size, PROT_READ | PROT_WRITE,
				    MAP_SHARED, ring->fd, 0);
		if (memory == MAP_FAILED)
			return error_from_errno(errno, "cannot lock memory for perf events");
		ring->page = memory;
	}
	return NULL;
}

// An ordinary user may lock only so much.
static struct latt_error *open_largest_rings(struct rings *rings, struct ranges *cpus)
{
	rings->size = LARGEST_RING;
	while (rings->size * ranges_size(cpus) > ALL_RINGS_SIZE && rings->size > 4 * SMALLEST_RING)
		rings->size /= 2;
	for (;; rings->size /= 2) {
		struct latt_error *error = open_rings(rings, cpus);
		if (!error || rings->size == SMALLEST_RING)
			return error;
		latt_error_destroy(error);
		close_rings(rings);
	}
}

struct perf_event_attr rings_attributes(const struct rings *rings)
{
	struct perf_event_attr attributes = attributes_for(PERF_COUNT_SW_TASK_CLOCK);
	attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				 PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER |
				 PERF_SAMPLE_STACK_USER;
	attributes.sample_regs_user = ARCH_SAMPLE_MASK;
	attributes.sample_stack_user =
		(uint32_t)LESSER(rings->size / SAMPLES_PER_RING, LARGEST_STACK);
	attributes.sample_id_all = 1;
	return attributes;
}

bool rings_connect(const struct rings *rings, int event, size_t cpu)
{
	return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, rings->each[cpu].fd) == 0;
}

// A sample ends with the number of bytes of its stack that are real. Only those are kept.
static struct ring_record *copy_record(const struct rings *rings, size_t cpu, uint64_t position,
				       struct perf_event_header header)
{
	const struct perf_event_mmap_page *page = rings->each[cpu].page;
	uint64_t end = position + header.size, real = 0;
	size_t size = header.size - sizeof(header);
	bool is_sample = header.type == PERF_RECORD_SAMPLE;
	bool has_stack = is_sample && size > sizeof(struct ring_sample);
	if (has_stack) {
		perf_ring_copy(page, end - sizeof(real), sizeof(real), &real);
		size = sizeof(struct ring_sample) + LESSER(real, size - sizeof(struct ring_sample));
	}
	struct ring_record *record =
		calloc(1, sizeof(*record) + GREATER(size, sizeof(struct ring_sample)));
	if (!record)
		return NULL;
	struct trailer trailer;
	perf_ring_copy(page, is_sample ? position + sizeof(header) : end - sizeof(trailer),
		       sizeof(trailer), &trailer);
	header.size = (uint16_t)(sizeof(header) + size);
	*record = (struct ring_record){ (int64_t)trailer.time_ns, trailer.event, cpu, header };
	perf_ring_copy(page, position + sizeof(header), size, record->body);
	if (is_sample)
		((struct ring_sample *)record->body)->stack_size =
			has_stack ? size - sizeof(struct ring_sample) : 0;
	return record;
}

static void drain_ring(struct rings *rings, size_t cpu)
{
	struct perf_event_mmap_page *page = rings->each[cpu].page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	for (uint64_t position = page->data_tail; position < head; position += header.size) {
		perf_ring_copy(page, position, sizeof(header), &header);
		if (header.type == PERF_RECORD_LOST) {
			uint64_t event_and_count[2];
			perf_ring_copy(page, position + sizeof(header), sizeof(event_and_count),
				       event_and_count);
			rings->overflowed += (int64_t)event_and_count[1];
			rings->lost += (int64_t)event_and_count[1];
			continue;
		}
		struct ring_record *record = rings->bytes < QUEUE_LIMIT
						     ? copy_record(rings, cpu, position, header)
						     : NULL;
		struct ring_record **slot =
			record ? ARRAY_APPEND(rings->queue, rings->count) : NULL;
		if (slot) {
			*slot = record;
			rings->bytes += record->header.size;
		} else {
			free(record);
			rings->lost++;
		}
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

static void drain(struct rings *rings, int64_t complete_until_ns)
{
	pthread_mutex_lock(&rings->lock);
	for (size_t cpu = 0; cpu < rings->cpu_count; cpu++)
		if (rings->each[cpu].page)
			drain_ring(rings, cpu);
	rings->complete_until_ns = complete_until_ns;
	pthread_mutex_unlock(&rings->lock);
}

// A CPU gives one sample in each period at most. So we need no wake-up, which the target would pay
// for.
static void *keep_draining(void *context)
{
	struct rings *rings = context;
	while (!rings->quitting) {
		clock_sleep_ns(LESSER(rings->period_ns * SAMPLES_PER_RING / 4, LONGEST_PAUSE_NS));
		drain(rings, clock_now_ns());
	}
	return NULL;
}

struct latt_error *rings_init(struct rings *rings, pid_t pid, int64_t period_ns)
{
	*rings = (struct rings){ .period_ns = period_ns, .lock = PTHREAD_MUTEX_INITIALIZER };
	AUTO_RANGES struct ranges cpus = cpus_all(pid);
	size_t cpu_count = ranges_end(&cpus);
	rings->each = calloc(cpu_count, sizeof(*rings->each));
	if (!rings->each)
		return error_no_memory();
	while (rings->cpu_count < cpu_count)
		rings->each[rings->cpu_count++].fd = -1;
	TRY(open_largest_rings(rings, &cpus));
	TRY(thread_create(keep_draining, rings, &rings->thread));
	rings->has_thread = true;
	return NULL;
}

void rings_deinit(struct rings *rings)
{
	rings_stop(rings, 0);
	close_rings(rings);
	FOR_EACH (record, rings->queue, rings->count)
		free(*record);
	free(rings->queue);
	free(rings->each);
}

void rings_stop(struct rings *rings, int64_t overflowed)
{
	if (!rings->has_thread)
		return;
	rings->quitting = true;
	pthread_join(rings->thread, NULL);
	rings->has_thread = false;
	drain(rings, INT64_MAX);
	rings->lost += GREATER(overflowed - rings->overflowed, 0);
}

static int compare_times(const void *a, const void *b)
{
	int64_t left = (*(struct ring_record *const *)a)->time_ns;
	int64_t right = (*(struct ring_record *const *)b)->time_ns;
	return COMPARE(left, right);
}

// A later record stays, since an earlier one may yet come from another CPU.
struct ring_record **rings_take(struct rings *rings, size_t *count_ret, int64_t *lost_ret)
{
	pthread_mutex_lock(&rings->lock);
	struct ring_record **taken = calloc(rings->count + 1, sizeof(struct ring_record *));
	size_t count = 0, kept = 0;
	FOR_EACH (record, rings->queue, rings->count) {
		if (taken && (*record)->time_ns <= rings->complete_until_ns) {
			rings->bytes -= (*record)->header.size;
			taken[count++] = *record;
		} else {
			rings->queue[kept++] = *record;
		}
	}
	rings->count = kept;
	*lost_ret = rings->lost;
	rings->lost = 0;
	pthread_mutex_unlock(&rings->lock);
	if (count)
		qsort(taken, count, sizeof(struct ring_record *), compare_times);
	*count_ret = count;
	return taken;
}
