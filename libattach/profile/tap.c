#include "libattach/profile/tap.h"

#include <sys/ioctl.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"

#define LISTING_PASSES 8
#define SHORTEST_QUICK_PERIOD_NS NS_PER_MS
#define MAX_QUICK_THREADS 64

static struct perf_event_attr sampling_attributes(const struct tap *tap, int64_t period_ns)
{
	struct perf_event_attr attributes = rings_attributes(&tap->rings);
	attributes.sample_period = (uint64_t)period_ns;
	attributes.inherit = 1;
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
	for (size_t cpu = 0; cpu < tap->rings.cpu_count && !failure; cpu++) {
		if (!tap->rings.each[cpu].page)
			continue;
		AUTO_CLOSE int fd = open_sampling_event(tap, tid, cpu);
		int *slot = fd >= 0 && rings_connect(&tap->rings, fd, cpu)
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
	    events->count >= MAX_QUICK_THREADS * tap->rings.cpu_count)
		return;
	struct perf_event_attr attributes = sampling_attributes(tap, period_ns);
	for (size_t cpu = 0; cpu < tap->rings.cpu_count; cpu++) {
		AUTO_CLOSE int fd =
			tap->rings.each[cpu].page ? perf_open(&attributes, tid, (int)cpu) : -1;
		// The id may have passed to a thread of another process.
		if (fd < 0 || !task_has_memory(process, tid) ||
		    !rings_connect(&tap->rings, fd, cpu))
			continue;
		tap->rings.period_ns = period_ns;
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		descriptors_add(events, take_fd(&fd));
	}
}

bool tap_is_quick(const struct tap *tap)
{
	return tap->quick_events.count;
}

void tap_slow_down(struct tap *tap)
{
	descriptors_close(&tap->quick_events);
	tap->rings.period_ns = tap->period_ns;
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

struct latt_error *tap_init(struct tap *tap, struct latt_process *process, int64_t period_ns)
{
	*tap = (struct tap){ .period_ns = period_ns };
	TRY(rings_init(&tap->rings, process->pid, period_ns));
	return add_threads(tap, process);
}

void tap_deinit(struct tap *tap)
{
	tap_stop(tap);
	rings_deinit(&tap->rings);
	free(tap->events);
	free(tap->threads);
	*tap = (struct tap){ 0 };
}

// Returns the number of records that found a ring full.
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
	rings_stop(&tap->rings, overflowed);
}
