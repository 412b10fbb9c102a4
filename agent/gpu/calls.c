#include "agent/gpu/calls.h"

#include "agent/agent.h"
#include "agent/base/text.h"
#include "agent/base/thread_state.h"
#include "agent/hooks/hooks.h"
#include "agent/tools/dispatch.h"
#include "agent/unwind/backtrace.h"
#include "proto/macros.h"

#define MAX_FRAMES 64

// A call has one once it has caused work.
struct gpu_hold {
	_Atomic size_t count;
};

static inline struct gpu_thread *own_thread(void)
{
	struct thread_state *state = agent->armed ? thread_state_get() : NULL;
	if (!state)
		return NULL;
	if (state->gpu.epoch != agent->gpu.epoch) {
		state->gpu.epoch = agent->gpu.epoch;
		state->gpu.range_depth = 0;
		state->gpu.tid = state->tid;
		state->gpu.pthread = state->pthread;
	}
	return &state->gpu;
}

static inline struct gpu_thread *program_thread(void)
{
	struct gpu_thread *thread =
		cpu_pthread_self() == agent->control_thread ? NULL : own_thread();
	return thread && !thread->quiet ? thread : NULL;
}

struct gpu_thread *gpu_thread(void)
{
	return program_thread();
}

struct gpu_thread *gpu_quiet_begin(void)
{
	struct gpu_thread *thread = own_thread();
	if (thread)
		thread->quiet++;
	return thread;
}

void gpu_quiet_end(struct gpu_thread *thread)
{
	if (thread)
		thread->quiet--;
}

bool gpu_wants(enum latt_event_kind kind)
{
	return agent->passing.listeners[kind];
}

void gpu_publish(const struct latt_event *event)
{
	if (!gpu_wants(event->kind))
		return;
	struct gpu_thread *thread = gpu_quiet_begin();
	passing_publish(event);
	gpu_quiet_end(thread);
}

static inline void release(int64_t correlation, struct gpu_hold *hold)
{
	if (hold && --hold->count)
		return;
	if (hold)
		gpu_release(hold, sizeof(*hold));
	if (gpu_wants(LATT_EVENT_GPU_RETIRE))
		gpu_publish(&(struct latt_event){
			LATT_EVENT_GPU_RETIRE, .id = (uint64_t)correlation, .time_ns = sys_now_ns(),
			.gpu_retire = { correlation } });
}

static inline void publish_call(enum latt_event_kind kind, struct gpu_thread *thread,
				const struct gpu_call *call, int64_t duration_ns, uint64_t result)
{
	struct latt_event event;
	event.kind = kind;
	event.replayed = event.ours = false;
	event.id = (uint64_t)call->correlation;
	event.time_ns = call->start_ns;
	event.seq = 0;
	event.pid = 0;
	event.tool = NULL;
	event.gpu_call = (__typeof__(event.gpu_call)){
		.runtime = call->runtime,
		.function = call->function,
		.correlation = call->correlation,
		.parent = call > thread->calls ? call[-1].correlation : LATT_UNKNOWN,
		.tid = thread->tid,
		.duration_ns = duration_ns,
		.result = (int32_t)result,
	};
	thread->quiet++;
	passing_publish(&event);
	thread->quiet--;
}

// For calls that never returned.
static inline void drop_calls(struct gpu_thread *thread, const void *stack)
{
	while (thread->depth && thread->calls[thread->depth - 1].stack <= stack) {
		const struct gpu_call *left = &thread->calls[--thread->depth];
		release(left->correlation, left->hold);
	}
}

struct gpu_call *gpu_call_begin(const char *runtime, const char *function, const void *stack)
{
	struct gpu_thread *thread = program_thread();
	if (!thread)
		return NULL;
	drop_calls(thread, stack);
	if (thread->depth == GPU_MAX_CALL_DEPTH)
		return NULL;
	bool told = gpu_wants(LATT_EVENT_GPU_CALL_ENTER);
	struct gpu_call *call = &thread->calls[thread->depth++];
	*call = (struct gpu_call){ runtime,
				   function,
				   stack,
				   (int64_t)hooks_new_id(),
				   told || gpu_wants(LATT_EVENT_GPU_CALL)
					   ? quick_clock_read(&thread->clock)
					   : 0,
				   .thread = thread };
	if (told)
		publish_call(LATT_EVENT_GPU_CALL_ENTER, thread, call, LATT_UNKNOWN, 0);
	return call;
}

void gpu_call_end(struct gpu_call *call, uint64_t result)
{
	struct gpu_thread *thread = call && agent->armed ? call->thread : NULL;
	// A fiber may return on another thread, or after its call was taken to have been left.
	if (!thread || thread->pthread != cpu_pthread_self() ||
	    call >= thread->calls + thread->depth)
		return;
	drop_calls(thread, (const char *)call->stack - 1);
	if (call->start_ns && gpu_wants(LATT_EVENT_GPU_CALL))
		publish_call(LATT_EVENT_GPU_CALL, thread, call,
			     quick_clock_read(&thread->clock) - call->start_ns, result);
	thread->depth = (unsigned)(call - thread->calls);
	release(call->correlation, call->hold);
}

int64_t gpu_correlation(void)
{
	struct gpu_thread *thread = gpu_thread();
	if (thread)
		drop_calls(thread, &thread);
	return thread && thread->depth ? thread->calls->correlation : LATT_UNKNOWN;
}

// It begins inside the runtime, where the work is handed over.
__attribute__((noinline)) static void publish_stack(struct gpu_thread *thread, int64_t correlation)
{
	uint64_t frames[MAX_FRAMES];
	char text[MAX_FRAMES * HEX_TEXT_SIZE], *end = text;
	int count = backtrace_take(NULL, NULL, frames, MAX_FRAMES, NULL);
	FOR_EACH (frame, frames, GREATER(count, 0)) {
		end = text_put_hex(end, *frame);
		*end++ = ' ';
	}
	*(end > text ? end - 1 : end) = '\0';
	gpu_publish(&(struct latt_event){ LATT_EVENT_GPU_STACK, .id = (uint64_t)correlation,
					  .time_ns = sys_now_ns(),
					  .gpu_stack = { correlation, thread->tid, text } });
}

struct gpu_cause gpu_cause_take(void)
{
	struct gpu_cause cause = { LATT_UNKNOWN, LATT_UNKNOWN, LATT_UNKNOWN };
	struct gpu_thread *thread = gpu_thread();
	if (!thread)
		return cause;
	cause.tid = thread->tid;
	if (thread->range_depth && thread->range_depth <= GPU_MAX_RANGE_DEPTH)
		cause.range = (int64_t)thread->ranges[thread->range_depth - 1].id;
	drop_calls(thread, &cause);
	if (!thread->depth)
		return cause;
	struct gpu_call *call = thread->calls;
	if (!call->hold && (call->hold = gpu_allocate(sizeof(*call->hold)))) {
		call->hold->count = 1;
		if (gpu_flags() & LATT_GPU_STACKS)
			publish_stack(thread, call->correlation);
	}
	cause.correlation = call->correlation;
	cause.hold = call->hold;
	return gpu_cause_share(&cause);
}

struct gpu_cause gpu_cause_share(const struct gpu_cause *cause)
{
	if (cause->hold)
		cause->hold->count++;
	return *cause;
}

void gpu_cause_release(struct gpu_cause *cause)
{
	if (cause->hold)
		release(cause->correlation, cause->hold);
	cause->hold = NULL;
}
