// latt_watch(): the stream of a watch, and when each piece of its work is done.
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "libattach/attachment/stream.h"
#include "libattach/base/clock.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/broker/client.h"
#include "libattach/watch/attend.h"
#include "libattach/watch/family.h"

// While records keep coming we look this often, and the target is spared waking us.
#define BUSY_PERIOD_NS (2 * NS_PER_MS)
#define IDLE_PERIOD_NS NS_PER_S
#define BATCH_RECORDS 512
// For a replay that is under way when we are asked to stop.
#define LAST_REPLAY_PATIENCE_NS NS_PER_S

struct watch {
	struct latt_attachment stream; // First.
	struct watch_context context;
	struct family family;
	int timer;
	size_t batch_left;
	bool was_busy; // Records have come since we last slept.
	int64_t attended_ns, compared_ns;

	int64_t stop_ns;    // 0 until it is asked to stop.
	int64_t reached_ns; // When all up to then had been read; 0 before.
	bool finished;
};

static bool any_member(const struct watch *watch, bool (*test)(const struct member *member))
{
	FOR_EACH (member, watch->family.members, watch->family.count)
		if (!(*member)->gone && test(*member))
			return true;
	return false;
}

static bool is_replaying(const struct member *member)
{
	return member->due >= DUE_RESYNC;
}

static bool is_compared(const struct member *member)
{
	return member->route == ROUTE_SNAPSHOTS;
}

static void reach_stop(struct watch *watch)
{
	int64_t now_ns = clock_now_ns();
	if (!watch->reached_ns)
		watch->reached_ns = now_ns;
	if (any_member(watch, is_replaying) && now_ns - watch->reached_ns < LAST_REPLAY_PATIENCE_NS)
		return;
	FOR_EACH (member, watch->family.members, watch->family.count)
		if (!(*member)->gone)
			member_give_up(*member, now_ns,
				       "the watch ended before its libraries could be read");
	watch->finished = true;
}

static bool take_record(void *context, const struct watch_record *record)
{
	struct watch *watch = context;
	watch->was_busy = true;
	if (watch->stop_ns && record->time_ns > watch->stop_ns)
		reach_stop(watch);
	if (!watch->finished)
		family_take_record(&watch->family, record);
	return !watch->finished && --watch->batch_left;
}

static void outlive_broker(struct watch *watch)
{
	struct watch_context *context = &watch->context;
	family_leave_kernel(&watch->family);
	epoll_ctl(watch->stream.fd, EPOLL_CTL_DEL, context->kernel.ring_fd, NULL);
	kernel_deinit(&context->kernel);
	context->has_kernel = false;
	context->why_no_kernel = broker_gone_error();
}

// Returns true if it has read all that is ready.
static bool step(struct watch *watch)
{
	watch->batch_left = BATCH_RECORDS;
	bool drained = !watch->context.has_kernel || kernel_read(&watch->context.kernel);
	if (watch->finished)
		return true;
	watch->context.drains += drained;
	if (drained && kernel_has_lost_broker(&watch->context.kernel))
		outlive_broker(watch);
	if (drained && watch->context.has_kernel)
		family_recover(&watch->family);
	int64_t now_ns = clock_now_ns();
	bool periodic = now_ns - watch->compared_ns >= SNAPSHOT_PERIOD_NS ||
			(watch->stop_ns && watch->compared_ns < watch->stop_ns);
	if (periodic || (drained && now_ns - watch->attended_ns >= BUSY_PERIOD_NS / 2)) {
		family_attend(&watch->family, periodic);
		watch->attended_ns = clock_now_ns();
		watch->compared_ns = periodic ? watch->attended_ns : watch->compared_ns;
	}
	watch->finished = !watch->family.count;
	if (drained && watch->stop_ns)
		reach_stop(watch);
	return drained;
}

static bool is_gone_or_waiting(const struct watch *watch)
{
	FOR_EACH (member, watch->family.members, watch->family.count)
		if ((*member)->gone)
			return true;
	return any_member(watch, attend_is_waiting);
}

static int64_t time_to_sleep_ns(struct watch *watch)
{
	struct watch_context *context = &watch->context;
	bool busy = watch->was_busy || watch->stop_ns || is_gone_or_waiting(watch);
	watch->was_busy = false;
	if (busy || (context->has_kernel && !kernel_prepare_to_sleep(&context->kernel)))
		return BUSY_PERIOD_NS;
	if (!any_member(watch, is_compared))
		return IDLE_PERIOD_NS;
	return watch->compared_ns + SNAPSHOT_PERIOD_NS - clock_now_ns();
}

static void wake_after(const struct watch *watch, int64_t delay_ns)
{
	delay_ns = GREATER(delay_ns, 1);
	struct itimerspec time = { .it_value = { delay_ns / NS_PER_S, delay_ns % NS_PER_S } };
	timerfd_settime(watch->timer, 0, &time, NULL);
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct watch *watch = (struct watch *)stream;
	struct outbox *outbox = &watch->context.outbox;
	bool drained = outbox->count || watch->finished || step(watch);
	const struct latt_event *event = outbox_take(outbox);
	stream->ended = watch->finished && !outbox->count;
	if (!event || stream->ended)
		wake_after(watch, drained && !watch->finished ? time_to_sleep_ns(watch) : 0);
	return event;
}

static void stop(struct latt_attachment *stream)
{
	struct watch *watch = (struct watch *)stream;
	if (!watch->stop_ns)
		watch->stop_ns = clock_now_ns();
	wake_after(watch, 0);
}

static struct latt_error *destroy(struct latt_attachment *stream)
{
	struct watch *watch = (struct watch *)stream;
	family_deinit(&watch->family);
	kernel_deinit(&watch->context.kernel);
	closer_deinit(&watch->context.closer);
	outbox_deinit(&watch->context.outbox);
	latt_error_destroy(watch->context.why_no_kernel);
	close_if_open(&watch->timer);
	close_if_open(&stream->fd);
	free(watch);
	return NULL;
}

static struct latt_error *start_kernel(struct watch *watch)
{
	struct watch_context *context = &watch->context;
	if (context->route == ROUTE_SNAPSHOTS)
		return NULL;
	struct latt_error *error = kernel_init(&context->kernel, route_program(context->route),
					       context->follows_children, take_record, watch);
	context->has_kernel = !error;
	if (!error || context->route != ROUTE_ANY)
		return error;
	kernel_deinit(&context->kernel);
	context->why_no_kernel = error;
	return NULL;
}

static bool wake_on(const struct watch *watch, int fd)
{
	return epoll_ctl(watch->stream.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) ==
	       0;
}

// A route that was asked for and does not work is an error, so we wait until it has been tried.
static struct latt_error *wait_for_probes(struct watch *watch)
{
	struct backoff backoff = backoff_start(watch->context.timeout_ns);
	struct member *root;
	do {
		step(watch);
		root = family_find(&watch->family, watch->family.root);
	} while (root && root->needs_probes && backoff_pause(&backoff));
	watch->attended_ns = 0; // Its replay is next, and need not wait its turn.
	if (!root || !root->why_no_probes || watch->context.route == ROUTE_ANY)
		return NULL;
	struct latt_error *error = root->why_no_probes;
	root->why_no_probes = NULL;
	return error;
}

static struct latt_error *start(struct watch *watch, struct latt_process *process)
{
	TRY(process_refresh(process));
	TRY(start_kernel(watch));
	const struct kernel *kernel = &watch->context.kernel;
	if (!wake_on(watch, watch->timer) || (kernel->ring && !wake_on(watch, kernel->ring_fd)) ||
	    (kernel->brokered && !wake_on(watch, kernel->broker)))
		return error_from_errno(errno, "cannot wait for events of process %d",
					process->pid);
	if (!family_add(&watch->family, process->pid, process))
		return error_no_memory();
	wake_after(watch, 0);
	return wait_for_probes(watch);
}

// In the order of their LATT_WATCH_* bits.
static const char *const groups[] = { "namespace", "library", "tls", "thread", "process" };

static struct schema_kinds kinds_outside(uint64_t chosen)
{
	struct schema_kinds kinds = { 0 };
	for (size_t i = 0; chosen && i < ARRAY_SIZE(groups); i++)
		if (!(chosen >> i & 1))
			schema_kinds_add_group(&kinds, groups[i]);
	return kinds;
}

struct latt_error *latt_watch(struct latt_process *process, const struct latt_watch_opts *given,
			      struct latt_attachment **ret)
{
	static const struct stream_ops ops = { next, stop, destroy };
	struct latt_watch_opts opts;
	enum route route;
	TRY(opts_copy(given, &opts, sizeof(opts)));
	TRY(route_parse(opts.route, &route));
	TRY(opts_check_flags(opts.flags, LATT_TREE));
	if (opts.events >> ARRAY_SIZE(groups))
		return error_create(
			LATT_ERROR_INVALID,
			"a group of events means nothing to latt_watch(); leave it out");
	struct watch *watch = malloc(sizeof(*watch));
	if (!watch)
		return error_no_memory();
	*watch = (struct watch){
		.stream = { &ops, epoll_create1(EPOLL_CLOEXEC) },
		.context = { .route = route,
			     .follows_children = opts.flags & LATT_TREE,
			     .timeout_ns =
				     (opts.timeout_ms ? opts.timeout_ms : DEFAULT_TIMEOUT_MS) *
				     NS_PER_MS,
			     .outbox.unwanted = kinds_outside(opts.events) },
		.family = { &watch->context, process->pid },
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
	};
	struct latt_error *error = start(watch, process);
	if (error)
		destroy(&watch->stream);
	else
		*ret = &watch->stream;
	return error;
}
