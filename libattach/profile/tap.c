#include "libattach/profile/tap.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/perf.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "libattach/process/tasks.h"

#define ALL_RINGS_SIZE ((size_t)32 << 20)
#define LARGEST_RING ((size_t)2 << 20)
#define SMALLEST_RING ((size_t)128 << 10)
#define SAMPLES_PER_RING 16		    // At least.
#define LARGEST_STACK ((size_t)65536 - 512) // A record's size has 16 bits.
#define QUEUE_LIMIT ((size_t)64 << 20)
#define LONGEST_PAUSE_NS (20 * NS_PER_MS)
#define LISTING_PASSES 8
#define SHORTEST_QUICK_PERIOD_NS NS_PER_MS
#define MAX_QUICK_THREADS 64

struct tap_ring {
	int fd; // -1 for a CPU that is offline.
	struct perf_event_mmap_page *page;
};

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

static void close_rings(struct tap *tap)
{
	FOR_EACH (ring, tap->rings, tap->cpu_count) {
		if (ring->page)
			munmap(ring->page, CPU_PAGE_SIZE + tap->ring_size);
		close_if_open(&ring->fd);
		*ring = (struct tap_ring){ -1 };
	}
}

// An event that is inherited must be for one CPU. Each CPU's ring belongs to an idle event of our
// own, since any thread of the target's may exit.
static struct latt_error *open_rings(struct tap *tap, struct ranges *cpus)
{
	struct perf_event_attr idle = attributes_for(PERF_COUNT_SW_DUMMY);
	for (size_t cpu = 0; cpu < tap->cpu_count; cpu++) {
		if (!ranges_contain(cpus, (int64_t)cpu))
			continue;
		struct tap_ring *ring = &tap->rings[cpu];
		ring->fd = perf_open(&idle, 0, (int)cpu);
		if (ring->fd < 0)
			return error_from_errno(errno, "cannot open a perf event");
		void *memory = mmap(NULL, CPU_PAGE_SIZE + tap->ring_size, PROT_READ | PROT_WRITE,
				    MAP_SHARED, ring->fd, 0);
		if (memory == MAP_FAILED)
			return error_from_errno(errno, "cannot lock memory for perf events");
		ring->page = memory;
	}
	return NULL;
}

// An ordinary user may lock only so much.
static struct latt_error *open_largest_rings(struct tap *tap, struct ranges *cpus)
{
	tap->ring_size = LARGEST_RING;
	while (tap->ring_size * ranges_size(cpus) > ALL_RINGS_SIZE &&
	       tap->ring_size > 4 * SMALLEST_RING)
		tap->ring_size /= 2;
	for (;; tap->ring_size /= 2) {
		struct latt_error *error = open_rings(tap, cpus);
		if (!error || tap->ring_size == SMALLEST_RING)
			return error;
		latt_error_destroy(error);
		close_rings(tap);
	}
}

static size_t stack_size(const struct tap *tap)
{
	return LESSER(tap->ring_size / SAMPLES_PER_RING, LARGEST_STACK);
}

static struct perf_event_attr sampling_attributes(const struct tap *tap, int64_t period_ns)
{
	struct perf_event_attr attributes = attributes_for(PERF_COUNT_SW_TASK_CLOCK);
	attributes.sample_period = (uint64_t)period_ns;
	attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				 PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER |
				 PERF_SAMPLE_STACK_USER;
	attributes.sample_regs_user = ARCH_SAMPLE_MASK;
	attributes.sample_stack_user = (uint32_t)stack_size(tap);
	attributes.inherit = attributes.sample_id_all = 1;
	attributes.exclude_kernel = tap->excludes_kernel;
	return attributes;
}

static int open_sampling_event(struct tap *tap, pid_t tid, size_t cpu)
{
	struct perf_event_attr attributes = sampling_attributes(tap, tap->period_ns);
	attributes.task = attributes.mmap = attributes.mmap2 = 1;
	attributes.comm = attributes.comm_exec = 1;
	attributes.read_format = PERF_READ_LOST;
	int fd = perf_open(&attributes, tid, (int)cpu);
	if (fd < 0 && errno == EINVAL) {
		attributes.read_format = 0;
		fd = perf_open(&attributes, tid, (int)cpu);
	}
	if (fd >= 0 || errno != EACCES || tap->event_count)
		return fd;
	// An ordinary user may be allowed only the moments at which a thread is in its own code.
	attributes.exclude_kernel = tap->excludes_kernel = true;
	return perf_open(&attributes, tid, (int)cpu);
}

static void close_events(struct tap *tap, size_t kept)
{
	while (tap->event_count > kept)
		close(tap->events[--tap->event_count]);
}

// A thread that has gone is no error.
static struct latt_error *add_thread(struct tap *tap, const struct latt_process *process, pid_t tid)
{
	size_t first = tap->event_count;
	int failure = 0;
	for (size_t cpu = 0; cpu < tap->cpu_count && !failure; cpu++) {
		if (!tap->rings[cpu].page)
			continue;
		AUTO_CLOSE int fd = open_sampling_event(tap, tid, cpu);
		int *slot = fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, tap->rings[cpu].fd) == 0
				    ? ARRAY_APPEND(tap->events, tap->event_count)
				    : NULL;
		if (slot)
			*slot = take_fd(&fd);
		else
			failure = errno;
	}
	// The id may have passed to a thread of another process.
	if (!task_has_memory(process, tid) || failure == ESRCH) {
		close_events(tap, first);
		return NULL;
	}
	if (failure)
		return error_from_errno(failure,
					"cannot open a perf event for each thread and CPU");
	for (size_t i = first; i < tap->event_count; i++)
		ioctl(tap->events[i], PERF_EVENT_IOC_ENABLE, 0);
	pid_t *slot = ARRAY_APPEND(tap->threads, tap->thread_count);
	if (slot)
		*slot = tid;
	return slot ? NULL : error_no_memory();
}

void tap_quicken(struct tap *tap, const struct latt_process *process, pid_t tid)
{
	struct descriptors *events = &tap->quick_events;
	int64_t period_ns = tap->period_ns / TAP_QUICKENING;
	if (period_ns < SHORTEST_QUICK_PERIOD_NS || !tap->event_count ||
	    events->count >= MAX_QUICK_THREADS * tap->cpu_count)
		return;
	struct perf_event_attr attributes = sampling_attributes(tap, period_ns);
	for (size_t cpu = 0; cpu < tap->cpu_count; cpu++) {
		AUTO_CLOSE int fd =
			tap->rings[cpu].page ? perf_open(&attributes, tid, (int)cpu) : -1;
		// The id may have passed to a thread of another process.
		if (fd < 0 || !task_has_memory(process, tid) ||
		    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, tap->rings[cpu].fd) < 0)
			continue;
		tap->is_quick = true;
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		descriptors_add(events, take_fd(&fd));
	}
}

void tap_slow_down(struct tap *tap)
{
	descriptors_close(&tap->quick_events);
	tap->is_quick = false;
}

// A thread that is born meanwhile may or may not have inherited events. It gets its own, and the
// reader takes its samples from one event only.
static struct latt_error *add_threads(struct tap *tap, const struct latt_process *process)
{
	size_t known = 0;
	for (int pass = 0; pass < LISTING_PASSES; pass++) {
		size_t count = 0, fresh = 0;
		AUTO_FREE pid_t *tids = tasks_list(process, &count);
		FOR_EACH (tid, tids, count) {
			if (known &&
			    bsearch(tid, tap->threads, known, sizeof(*tid), array_compare_ints))
				continue;
			TRY(add_thread(tap, process, *tid));
			fresh++;
		}
		if (!pass)
			tap->first_event_count = tap->event_count;
		known = tap->thread_count;
		if (known)
			qsort(tap->threads, known, sizeof(*tap->threads), array_compare_ints);
		if (!fresh)
			break;
	}
	return known ? NULL : process_gone_error(process);
}

// A sample ends with the number of bytes of its stack that are real. Only those are kept.
static struct tap_record *copy_record(const struct tap *tap, size_t cpu, uint64_t position,
				      struct perf_event_header header)
{
	const struct perf_event_mmap_page *page = tap->rings[cpu].page;
	uint64_t end = position + header.size, real = 0;
	size_t size = header.size - sizeof(header);
	bool is_sample = header.type == PERF_RECORD_SAMPLE;
	bool has_stack = is_sample && size > sizeof(struct tap_sample);
	if (has_stack) {
		perf_ring_copy(page, end - sizeof(real), sizeof(real), &real);
		size = sizeof(struct tap_sample) + LESSER(real, size - sizeof(struct tap_sample));
	}
	struct tap_record *record =
		calloc(1, sizeof(*record) + GREATER(size, sizeof(struct tap_sample)));
	if (!record)
		return NULL;
	struct trailer trailer;
	perf_ring_copy(page, is_sample ? position + sizeof(header) : end - sizeof(trailer),
		       sizeof(trailer), &trailer);
	header.size = (uint16_t)(sizeof(header) + size);
	*record = (struct tap_record){ (int64_t)trailer.time_ns, trailer.event, cpu, header };
	perf_ring_copy(page, position + sizeof(header), size, record->body);
	if (is_sample)
		((struct tap_sample *)record->body)->stack_size =
			has_stack ? size - sizeof(struct tap_sample) : 0;
	return record;
}

static void drain_ring(struct tap *tap, size_t cpu)
{
	struct perf_event_mmap_page *page = tap->rings[cpu].page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	for (uint64_t position = page->data_tail; position < head; position += header.size) {
		perf_ring_copy(page, position, sizeof(header), &header);
		if (header.type == PERF_RECORD_LOST) {
			uint64_t event_and_count[2];
			perf_ring_copy(page, position + sizeof(header), sizeof(event_and_count),
				       event_and_count);
			tap->overflowed += (int64_t)event_and_count[1];
			tap->lost += (int64_t)event_and_count[1];
			continue;
		}
		struct tap_record *record =
			tap->bytes < QUEUE_LIMIT ? copy_record(tap, cpu, position, header) : NULL;
		struct tap_record **slot = record ? ARRAY_APPEND(tap->queue, tap->count) : NULL;
		if (slot) {
			*slot = record;
			tap->bytes += record->header.size;
		} else {
			free(record);
			tap->lost++;
		}
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

static void drain(struct tap *tap, int64_t complete_until_ns)
{
	pthread_mutex_lock(&tap->lock);
	for (size_t cpu = 0; cpu < tap->cpu_count; cpu++)
		if (tap->rings[cpu].page)
			drain_ring(tap, cpu);
	tap->complete_until_ns = complete_until_ns;
	pthread_mutex_unlock(&tap->lock);
}

// A CPU gives one sample in each period at most. So we need no wake-up, which the target would pay
// for.
static void *keep_draining(void *context)
{
	struct tap *tap = context;
	while (!tap->quitting) {
		int64_t period_ns = tap->period_ns / (tap->is_quick ? TAP_QUICKENING : 1);
		clock_sleep_ns(LESSER(period_ns * SAMPLES_PER_RING / 4, LONGEST_PAUSE_NS));
		drain(tap, clock_now_ns());
	}
	return NULL;
}

struct latt_error *tap_init(struct tap *tap, struct latt_process *process, int64_t period_ns)
{
	*tap = (struct tap){ .period_ns = period_ns, .lock = PTHREAD_MUTEX_INITIALIZER };
	AUTO_RANGES struct ranges cpus = perf_cpus(process->pid);
	size_t cpu_count = ranges_end(&cpus);
	tap->rings = calloc(cpu_count, sizeof(*tap->rings));
	if (!tap->rings)
		return error_no_memory();
	while (tap->cpu_count < cpu_count)
		tap->rings[tap->cpu_count++].fd = -1;
	TRY(open_largest_rings(tap, &cpus));
	TRY(thread_create(keep_draining, tap, &tap->thread));
	tap->has_thread = true;
	return add_threads(tap, process);
}

// Returns the number of records that found a ring full. The ring tells of those only with its next
// record, which may never come.
static int64_t read_counters(struct tap *tap)
{
	int64_t overflowed = 0;
	for (size_t i = 0; i < tap->event_count; i++) {
		int64_t time_and_lost[2] = { 0 };
		if (read(tap->events[i], time_and_lost, sizeof(time_and_lost)) < 0)
			continue;
		tap->cpu_time_ns += i < tap->first_event_count ? time_and_lost[0] : 0;
		overflowed += time_and_lost[1];
	}
	return overflowed;
}

void tap_stop(struct tap *tap)
{
	int64_t overflowed = read_counters(tap);
	tap_slow_down(tap);
	close_events(tap, 0);
	if (!tap->has_thread)
		return;
	tap->quitting = true;
	pthread_join(tap->thread, NULL);
	tap->has_thread = false;
	drain(tap, INT64_MAX);
	tap->lost += GREATER(overflowed - tap->overflowed, 0);
}

void tap_deinit(struct tap *tap)
{
	tap_stop(tap);
	close_rings(tap);
	FOR_EACH (record, tap->queue, tap->count)
		free(*record);
	free(tap->queue);
	free(tap->rings);
	free(tap->events);
	free(tap->threads);
	*tap = (struct tap){ 0 };
}

static int compare_times(const void *a, const void *b)
{
	int64_t left = (*(struct tap_record *const *)a)->time_ns;
	int64_t right = (*(struct tap_record *const *)b)->time_ns;
	return COMPARE(left, right);
}

// A later record stays, since an earlier one may yet come from another CPU.
struct tap_record **tap_take(struct tap *tap, size_t *count_ret, int64_t *lost_ret)
{
	pthread_mutex_lock(&tap->lock);
	struct tap_record **taken = calloc(tap->count + 1, sizeof(struct tap_record *));
	size_t count = 0, kept = 0;
	FOR_EACH (record, tap->queue, tap->count) {
		if (taken && (*record)->time_ns <= tap->complete_until_ns) {
			tap->bytes -= (*record)->header.size;
			taken[count++] = *record;
		} else {
			tap->queue[kept++] = *record;
		}
	}
	tap->count = kept;
	*lost_ret = tap->lost;
	tap->lost = 0;
	pthread_mutex_unlock(&tap->lock);
	if (count)
		qsort(taken, count, sizeof(struct tap_record *), compare_times);
	*count_ret = count;
	return taken;
}
