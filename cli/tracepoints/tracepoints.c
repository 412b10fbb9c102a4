#include "cli/tracepoints/tracepoints.h"

#include <dirent.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "cli/tracepoints/tracefs.h"
#include "daemon/service/reply.h"
#include "libattach/base/cpus.h"
#include "libattach/base/perf.h"
#include "libattach/base/scope.h"

#define RING_SIZE ((size_t)512 << 10) // What an ordinary user may lock, for each CPU.
#define TICK_NS (50 * NS_PER_MS)
#define MAX_LISTINGS 8

// As sample_type has it. The tracepoint's record follows.
struct __attribute__((packed)) sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time_ns, event_id, period;
	uint32_t size;
};

// Events that new threads inherit cannot share a ring across CPUs.
struct ring {
	struct perf_event_mmap_page *page; // NULL until an event is opened on its CPU.
	int fd;
	uint32_t last_tid, last_type; // Of the last sample that was given out.
	uint64_t last_event_id;
};

struct tracepoints {
	struct stream stream; // Its descriptor is an epoll.
	struct latt_process *process;
	pid_t pid;
	int pidfd, timer;
	bool follows, on_old_kernel;
	struct tracepoint *list;
	size_t count;
	struct buffer fds, tids; // Of int.
	struct ring *rings;
	struct ranges cpus;
	int cpu_count;

	struct stream *inner;
	const struct latt_event *inner_head;
	bool stopped, exited, dry;
	int64_t events, lost, lost_at_end;
	struct read_event read;
	struct buffer texts;
	char record[UINT16_MAX];
};

#define FOR_EACH_INT(item, pack) FOR_EACH (item, (int *)(pack).data, (pack).size / sizeof(int))

static size_t mapped_size(void)
{
	return (size_t)getpagesize() + RING_SIZE;
}

static void wake_on(const struct tracepoints *all, int fd, uint32_t flags)
{
	epoll_ctl(all->stream.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN | flags });
}

static int open_event(const struct tracepoints *all, uint32_t id, pid_t tid, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attributes),
		.config = id,
		.sample_period = 1,
		// Without the period, a tracepoint that counts nanoseconds gives a sample for each.
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW,
		.read_format = all->on_old_kernel ? 0 : PERF_READ_LOST,
		.disabled = 1,
		.inherit = 1,
		.inherit_thread = !all->follows && !all->on_old_kernel,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = RING_SIZE / 4,
	};
	return perf_open(&attributes, tid, cpu);
}

// Returns an errno value.
static int arm_one(struct tracepoints *all, uint32_t id, pid_t tid, int cpu)
{
	int fd = open_event(all, id, tid, cpu);
	if (fd < 0 && errno == EINVAL && !all->fds.size && !all->on_old_kernel) {
		all->on_old_kernel = true;
		fd = open_event(all, id, tid, cpu);
	}
	if (fd < 0)
		return errno == ESRCH ? 0 : errno;
	// The id may have passed to a thread of another process.
	if (syscall(SYS_tgkill, all->pid, tid, 0) < 0 && errno == ESRCH) {
		close(fd);
		return 0;
	}
	pack_put(&all->fds, &fd, sizeof(fd));
	struct ring *ring = &all->rings[cpu];
	if (ring->page)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ? errno : 0;
	void *page = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return errno;
	*ring = (struct ring){ page, fd };
	wake_on(all, fd, EPOLLET); // Once its thread has gone, it is ready for good.
	return 0;
}

static enum exit_status arm_thread(struct tracepoints *all, pid_t tid)
{
	FOR_EACH_INT (known, all->tids)
		if (*known == tid)
			return EXIT_DONE;
	pack_put(&all->tids, &tid, sizeof(tid));
	FOR_EACH (tracepoint, all->list, all->count) {
		int error = 0;
		for (int cpu = 0; cpu < all->cpu_count && !error; cpu++)
			if (ranges_contain(&all->cpus, cpu))
				error = arm_one(all, tracepoint->id, tid, cpu);
		if (error)
			return FAIL(EXIT_FAILED, "cannot record %s in process %d: %s; %s",
				    tracepoint->name, all->pid, strerror(error),
				    error == EMFILE ? "each takes a descriptor for each thread and "
						      "CPU, so name fewer or raise ulimit -Hn"
				    : error == EACCES || error == EPERM
					    ? "--tracepoint needs your own CAP_PERFMON, so use sudo"
					    : "leave that one out");
	}
	return EXIT_DONE;
}

// A thread that starts meanwhile, from one that is not armed yet, shows in the next listing.
static enum exit_status arm(struct tracepoints *all)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", all->pid);
	enum exit_status status = EXIT_DONE;
	size_t before = SIZE_MAX;
	for (int i = 0; i < MAX_LISTINGS && !status && before != all->tids.size; i++) {
		before = all->tids.size;
		DIR *list = opendir(path);
		for (const struct dirent *entry; list && !status && (entry = readdir(list));)
			if (*entry->d_name != '.')
				status = arm_thread(all, (pid_t)strtol(entry->d_name, NULL, 10));
		if (list)
			closedir(list);
	}
	return status;
}

static bool has_exited(const struct tracepoints *all)
{
	return poll(&(struct pollfd){ all->pidfd, POLLIN }, 1, 0) > 0;
}

static enum exit_status open_process(struct tracepoints *all, const struct command *command)
{
	AUTO_JSON struct json_object *failure =
		service_open_process(command->request, &all->process);
	if (failure)
		return message_failure(failure);
	all->pid = latt_process_pid(all->process);
	all->pidfd = (int)syscall(SYS_pidfd_open, all->pid, 0);
	all->stream.fd = epoll_create1(EPOLL_CLOEXEC);
	all->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (all->pidfd < 0 || all->stream.fd < 0 || all->timer < 0)
		return FAIL(EXIT_FAILED, "cannot wait for events of process %d: %s; try again",
			    all->pid, strerror(errno));
	return EXIT_DONE;
}

enum exit_status tracepoints_create(const struct command *command, struct tracepoints **ret)
{
	struct tracepoints *all = allocate(sizeof(*all));
	all->stream.fd = all->pidfd = all->timer = -1;
	all->follows = command->given & OPTION_FOLLOW;
	enum exit_status status = open_process(all, command);
	all->cpus = cpus_all(all->pid);
	all->cpu_count = (int)ranges_end(&all->cpus);
	all->rings = allocate((size_t)all->cpu_count * sizeof(*all->rings));
	FOR_EACH_JSON (pattern, json_member(command->own, "tracepoint"))
		if (!status)
			status = tracefs_find(json_object_get_string(pattern), &all->list,
					      &all->count);
	if (!status)
		status = arm(all);
	if (!status && (has_exited(all) || !all->fds.size))
		status = FAIL(EXIT_FAILED, "process %d has exited; nothing is left to record",
			      all->pid);
	if (status)
		tracepoints_destroy(all);
	else
		*ret = all;
	return status;
}

void tracepoints_destroy(struct tracepoints *all)
{
	if (!all)
		return;
	FOR_EACH (ring, all->rings, all->cpu_count)
		if (ring->page)
			munmap(ring->page, mapped_size());
	FOR_EACH_INT (fd, all->fds)
		close(*fd);
	close_if_open(&all->stream.fd);
	close_if_open(&all->pidfd);
	close_if_open(&all->timer);
	latt_process_close(all->process);
	ranges_deinit(&all->cpus);
	free(all->rings);
	free(all->list);
	free(all->fds.data);
	free(all->tids.data);
	free(all->texts.data);
	free(all);
}

// A record that is no sample has no time, and comes at once.
static struct ring *earliest_ring(struct tracepoints *all, int64_t *time_ns_ret)
{
	struct ring *earliest = NULL;
	FOR_EACH (ring, all->rings, all->cpu_count) {
		if (!ring->page || __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) ==
					   ring->page->data_tail)
			continue;
		struct sample sample;
		perf_ring_copy(ring->page, ring->page->data_tail, sizeof(sample), &sample);
		int64_t time_ns = sample.header.type == PERF_RECORD_SAMPLE ? (int64_t)sample.time_ns
									   : LATT_UNKNOWN;
		if (!earliest || time_ns < *time_ns_ret) {
			earliest = ring;
			*time_ns_ret = time_ns;
		}
	}
	return earliest;
}

static bool make_loss(struct tracepoints *all, int64_t count)
{
	all->lost += count;
	all->read.event = (struct latt_event){ LATT_EVENT_LOST, .time_ns = LATT_UNKNOWN,
					       .pid = all->pid, .lost.count = count };
	return true;
}

static bool make_event(struct tracepoints *all, struct ring *ring, const struct sample *sample)
{
	uint16_t type;
	memcpy(&type, sample + 1, sizeof(type));
	// A thread that started while we armed has its parent's events and its own, and each gives
	// a sample.
	bool is_echo = ring->last_tid == sample->tid && ring->last_type == type &&
		       ring->last_event_id != sample->event_id;
	const struct tracepoint *tracepoint = all->list;
	while (tracepoint < all->list + all->count && tracepoint->id != type)
		tracepoint++;
	if (is_echo || tracepoint == all->list + all->count ||
	    (!all->follows && sample->pid != (uint32_t)all->pid))
		return false;
	*ring = (struct ring){ ring->page, ring->fd, sample->tid, type, sample->event_id };
	struct read_event *read = &all->read;
	fields_begin(read, LATT_EVENT_RECORD);
	read->event.time_ns = (int64_t)sample->time_ns;
	read->event.pid = sample->pid;
	read->event.tool = "kernel";
	read->event.record.name = tracepoint->name;
	fields_add_own(read, &(struct latt_field){ "tid", LATT_FIELD_INT, .integer = sample->tid });
	fields_add_own(read,
		       &(struct latt_field){ "cpu", LATT_FIELD_INT, .integer = ring - all->rings });
	tracefs_decode(tracepoint, (const char *)(sample + 1), sample->size, &all->texts, read);
	return true;
}

// Returns whether the record made an event.
static bool take_record(struct tracepoints *all, struct ring *ring)
{
	struct perf_event_header header;
	perf_ring_copy(ring->page, ring->page->data_tail, sizeof(header), &header);
	perf_ring_copy(ring->page, ring->page->data_tail, header.size, all->record);
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + header.size,
			 __ATOMIC_RELEASE);
	if (header.type == PERF_RECORD_SAMPLE)
		return make_event(all, ring, (const struct sample *)all->record);
	int64_t count;
	memcpy(&count, all->record + sizeof(header) + sizeof(uint64_t), sizeof(count));
	return header.type == PERF_RECORD_LOST && make_loss(all, count);
}

// The kernel tells of a loss only with the next record, which will now never come.
static void disarm(struct tracepoints *all)
{
	if (all->stopped)
		return;
	all->stopped = true;
	FOR_EACH_INT (fd, all->fds) {
		int64_t counts[2];
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
		if (read(*fd, counts, sizeof(counts)) == sizeof(counts))
			all->lost_at_end += counts[1];
	}
}

// Returns false if there is more to read after all.
static bool prepare_to_sleep(struct tracepoints *all)
{
	uint64_t ticks;
	struct epoll_event ready[64];
	epoll_wait(all->stream.fd, ready, ARRAY_SIZE(ready), 0);
	eventfd_read(all->timer, &ticks); // A timer is read in the same way.
	if (all->stopped || !(all->inner ? all->inner->has_ended(all->inner) : has_exited(all)))
		return true;
	all->exited = true;
	disarm(all);
	return false;
}

static const struct latt_event *next_event(struct stream *stream)
{
	struct tracepoints *all = (struct tracepoints *)stream;
	for (bool made = false; !made;) {
		if (all->inner && !all->inner_head)
			all->inner_head = all->inner->next_event(all->inner);
		int64_t time_ns = 0;
		struct ring *ring = earliest_ring(all, &time_ns);
		if (all->inner_head && (!ring || all->inner_head->time_ns <= time_ns)) {
			all->read.event = *all->inner_head;
			all->inner_head = NULL;
			made = true;
		} else if (ring) {
			made = take_record(all, ring);
		} else if (all->lost < all->lost_at_end) {
			made = make_loss(all, all->lost_at_end - all->lost);
		} else if (prepare_to_sleep(all)) {
			all->dry = all->stopped;
			return NULL;
		}
	}
	all->read.event.seq = (uint64_t)++all->events;
	return &all->read.event;
}

static struct json_object *next(struct stream *stream)
{
	const struct latt_event *event = next_event(stream);
	return event ? json_from_event(event) : NULL;
}

static void stop(struct stream *stream)
{
	struct tracepoints *all = (struct tracepoints *)stream;
	disarm(all);
	if (all->inner)
		all->inner->stop(all->inner);
}

static bool has_ended(const struct stream *stream)
{
	const struct tracepoints *all = (const struct tracepoints *)stream;
	return all->dry && !all->inner_head && (!all->inner || all->inner->has_ended(all->inner));
}

static struct json_object *close_stream(struct stream *stream)
{
	struct tracepoints *all = (struct tracepoints *)stream;
	struct json_object *end =
		all->inner ? all->inner->close(all->inner) : reply_create(all->process);
	if (!all->inner)
		json_add(end, "ended_by", json_text(all->exited ? "exit" : "stop"));
	json_object_object_add(end, "events", json_int(all->events));
	json_object_object_add(
		end, "lost", json_int(fields_clamp_time(json_member_int(end, "lost")) + all->lost));
	tracepoints_destroy(all);
	return end;
}

struct stream *tracepoints_start(struct tracepoints *all, struct stream *inner)
{
	all->stream =
		(struct stream){ all->stream.fd, next, next_event, stop, has_ended, close_stream };
	all->inner = inner;
	timerfd_settime(all->timer, 0, &(struct itimerspec){ { 0, TICK_NS }, { 0, TICK_NS } },
			NULL);
	wake_on(all, all->timer, 0);
	wake_on(all, inner ? inner->fd : all->pidfd, 0);
	FOR_EACH_INT (fd, all->fds)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
	return &all->stream;
}
