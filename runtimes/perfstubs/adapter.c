// PerfStubs' timers and counters. We hook the program's calls of the library rather than become its
// tool, so one that it has goes on as before, and no handle of ours is left in the program.
#include "agent/agent.h"
#include "agent/base/thread_state.h"
#include "agent/hooks/hooks.h"
#include "agent/runtimes/following.h"
#include "agent/runtimes/names.h"
#include "agent/wrap/open_calls.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// Values of perfstubs_initialized. Its macros call the library only with the first.
enum {
	HAS_TOOL = 1,
	HAS_NO_TOOL,
};

// Keys of timers that go by name. No handle is so high.
#define NAMED(name) (1ULL << 63 | (name))

// Apart, since a program may make a new counter for each sample.
static struct name_table timers, counters;

static void (*_Atomic next_sample)(void *, double);

static uint16_t name_in(const struct latt_call *call)
{
	return name_of_text((const char *)call->arguments[0]);
}

static void after_create_timer(struct latt_tool *none, struct latt_call *call, void *context)
{
	if (call->returned)
		name_table_set(&timers, call->result, name_in(call));
}

static void after_create_counter(struct latt_tool *none, struct latt_call *call, void *context)
{
	if (call->returned)
		name_table_set(&counters, call->result, name_in(call));
}

static void start(struct latt_tool *none, struct latt_call *call, void *context)
{
	uint64_t handle = call->arguments[0];
	span_begin((struct span){ LATT_EVENT_PERFSTUBS_TIMER, name_table_get(&timers, handle),
				  handle, call->caller },
		   0);
}

static void stop(struct latt_tool *none, struct latt_call *call, void *context)
{
	span_end(LATT_EVENT_PERFSTUBS_TIMER, call->arguments[0], true);
}

static void start_named(struct latt_tool *none, struct latt_call *call, void *context)
{
	uint16_t name = name_in(call);
	span_begin((struct span){ LATT_EVENT_PERFSTUBS_TIMER, name, NAMED(name), call->caller }, 0);
}

static void stop_named(struct latt_tool *none, struct latt_call *call, void *context)
{
	span_end(LATT_EVENT_PERFSTUBS_TIMER, NAMED(name_in(call)), true);
}

static void stop_current(struct latt_tool *none, struct latt_call *call, void *context)
{
	span_end(LATT_EVENT_PERFSTUBS_TIMER, SPAN_ANY_KEY, true);
}

// A hook would not get the value.
static void sample(void *counter, double value)
{
	const struct thread_state *thread =
		agent->passing.listeners[LATT_EVENT_PERFSTUBS_COUNTER] ? thread_state_get() : NULL;
	if (thread) {
		uint16_t name = name_table_get(&counters, (uint64_t)counter);
		if (!name)
			name = name_of_code(open_calls_real_address(__builtin_return_address(0)));
		passing_publish(&(struct latt_event){
			LATT_EVENT_PERFSTUBS_COUNTER, .id = hooks_new_id(), .time_ns = sys_now_ns(),
			.counter = { name_text(name), thread->tid, value } });
	}
	next_sample(counter, value);
}

// Its Fortran functions call these through its own slots.
static struct wrap wraps[] = {
	{ "ps_timer_create_", .action.leave = after_create_timer },
	{ "ps_create_counter_", .action.leave = after_create_counter },
	{ "ps_timer_stop_", .action.enter = stop },
	{ "ps_stop_string_,ps_dynamic_phase_stop_", .action.enter = stop_named },
	{ "ps_stop_current_", .action.enter = stop_current },
	{ "ps_timer_start_", .action.enter = start },
	{ "ps_start_string_,ps_dynamic_phase_start_", .action.enter = start_named },
	{ "ps_sample_counter_", NULL, { sample, (void *_Atomic *)&next_sample } },
	{ 0 },
};

static const struct runtime_adapter perfstubs;

// With no tool its functions do nothing, so the program may call them. `data` is set while we have
// it do so.
static void open_gate(struct runtime *runtime, int64_t time_ns)
{
	_Atomic int *gate = (_Atomic int *)runtime->facts.state_at;
	if (gate && following_is_on(&perfstubs) &&
	    atomic_compare_exchange_strong(gate, &(int){ HAS_NO_TOOL }, HAS_TOOL))
		runtime->data = gate;
}

static void close_gate(struct runtime *runtime)
{
	_Atomic int *gate = runtime->data;
	if (gate)
		atomic_compare_exchange_strong(gate, &(int){ HAS_TOOL }, HAS_NO_TOOL);
	runtime->data = NULL;
}

static void follow(bool wanted)
{
	FOR_EACH_RUNTIME (runtime) {
		if (runtime->adapter != &perfstubs)
			continue;
		if (wanted)
			open_gate(runtime, LATT_UNKNOWN);
		else
			close_gate(runtime);
	}
}

// It is never initialised for a tool: it takes no lock, and expects the program's main thread.
static const struct runtime_adapter perfstubs = {
	.name = "perfstubs",
	.init_calls = "ps_initialize_",
	.began = open_gate,
	.kinds = { LATT_EVENT_PERFSTUBS_TIMER, LATT_EVENT_PERFSTUBS_COUNTER },
	.wraps = wraps,
	.follow = follow,
};
RUNTIME_ADAPTER(perfstubs);
