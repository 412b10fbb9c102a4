#include "agent/gpu/work.h"

#include <errno.h>

#include "agent/agent.h"
#include "agent/hooks/hooks.h"

static struct latt_event event_of(enum latt_event_kind kind, const struct gpu_kernel *kernel,
				  int64_t time_ns)
{
	return (struct latt_event){ kind, .id = kernel->id, .time_ns = time_ns,
				    .gpu_kernel = { kernel->runtime, kernel->name,
						    kernel->cause.correlation, kernel->cause.tid,
						    kernel->queue, kernel->agent, kernel->packet,
						    kernel->cause.range, LATT_UNKNOWN } };
}

static int64_t between(int64_t start_ns, int64_t end_ns)
{
	return start_ns == LATT_UNKNOWN || end_ns == LATT_UNKNOWN ? LATT_UNKNOWN
								  : end_ns - start_ns;
}

void gpu_kernel_dispatched(struct gpu_kernel *kernel, const int64_t grid[3], const int64_t group[3])
{
	kernel->id = hooks_new_id();
	struct latt_event event =
		event_of(LATT_EVENT_GPU_DISPATCH, kernel,
			 kernel->launched_ns ? kernel->launched_ns : sys_now_ns());
	for (int i = 0; i < 3; i++) {
		event.gpu_kernel.grid[i] = grid[i];
		event.gpu_kernel.group[i] = group[i];
	}
	gpu_publish(&event);
}

void gpu_kernel_ended(struct gpu_kernel *kernel, int64_t start_ns, int64_t end_ns)
{
	struct latt_event event = event_of(LATT_EVENT_GPU_KERNEL, kernel, start_ns);
	event.gpu_kernel.duration_ns = between(start_ns, end_ns);
	gpu_publish(&event);
	gpu_cause_release(&kernel->cause);
}

void gpu_copy_ended(struct gpu_copy *copy, int64_t start_ns, int64_t end_ns)
{
	gpu_publish(&(struct latt_event){
		LATT_EVENT_GPU_COPY, .id = hooks_new_id(), .time_ns = start_ns,
		.gpu_copy = { copy->runtime, copy->cause.correlation, copy->cause.tid, copy->bytes,
			      copy->from, copy->to, copy->cause.range,
			      between(start_ns, end_ns) } });
	gpu_cause_release(&copy->cause);
}

static struct gpu_range announce(enum latt_event_kind kind, const char *name, bool nests)
{
	const struct gpu_thread *thread = gpu_thread();
	if (!thread)
		return (struct gpu_range){ 0 };
	unsigned depth =
		nests && thread->range_depth <= GPU_MAX_RANGE_DEPTH ? thread->range_depth : 0;
	struct gpu_range range = { hooks_new_id(), sys_now_ns() };
	gpu_publish(&(struct latt_event){
		kind, .id = range.id, .time_ns = range.start_ns,
		.gpu_range = { name, thread->tid,
			       depth ? (int64_t)thread->ranges[depth - 1].id : LATT_UNKNOWN,
			       LATT_UNKNOWN } });
	return range;
}

void gpu_range_push(const char *name)
{
	struct gpu_thread *thread = gpu_thread();
	if (!thread)
		return;
	if (thread->range_depth < GPU_MAX_RANGE_DEPTH)
		thread->ranges[thread->range_depth] =
			announce(LATT_EVENT_GPU_RANGE_BEGIN, name, true);
	thread->range_depth++;
}

void gpu_range_pop(void)
{
	struct gpu_thread *thread = gpu_thread();
	if (thread && thread->range_depth && --thread->range_depth < GPU_MAX_RANGE_DEPTH)
		gpu_range_end(thread->ranges[thread->range_depth]);
}

struct gpu_range gpu_range_begin(const char *name)
{
	return announce(LATT_EVENT_GPU_RANGE_BEGIN, name, false);
}

void gpu_range_end(struct gpu_range range)
{
	const struct gpu_thread *thread = gpu_thread();
	if (!thread || !range.id)
		return;
	int64_t now_ns = sys_now_ns();
	gpu_publish(&(struct latt_event){
		LATT_EVENT_GPU_RANGE_END, .id = range.id, .time_ns = now_ns,
		.gpu_range = { NULL, thread->tid, LATT_UNKNOWN, now_ns - range.start_ns } });
}

void gpu_mark(const char *name)
{
	announce(LATT_EVENT_GPU_MARK, name, true);
}

int gpu_counter(struct latt_tool *handle, int64_t correlation, const char *name, int64_t value)
{
	if (!name)
		return -EINVAL;
	if (!tool_of_handle(handle))
		return -ESHUTDOWN;
	gpu_publish(&(struct latt_event){ LATT_EVENT_GPU_COUNTER, .id = hooks_new_id(),
					  .time_ns = sys_now_ns(),
					  .gpu_counter = { correlation, name, value } });
	return 0;
}
