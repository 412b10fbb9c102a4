// Parallel regions, seen at the calls that compilers emit for them: OMPT cannot start late, and
// libgomp has none.
#include <errno.h>

#include "agent/runtimes/adapter.h"
#include "agent/runtimes/spans.h"
#include "proto/strings.h"

// The least call that starts libomp: it makes no worker, and binds no thread to a CPU.
static int initialise(struct runtime *runtime)
{
	int (*get_cancellation)(void) = runtime_function(runtime, "omp_get_cancellation");
	if (!get_cancellation)
		return -ENOTSUP;
	get_cancellation();
	return 0;
}

// A region is one call, or lies between a pair of calls.
enum {
	ONE_CALL,
	PAIR,
};

// The function that the compiler has made of the region. The return address may lie in the runtime,
// as a nested region can be its parent's tail call. One that Clang serialises has no such function.
static const void *body_of(const struct latt_call *call)
{
	if (*call->function == 'G')
		return (const void *)call->arguments[0];
	return has_prefix(call->function, "__kmpc_fork") ? (const void *)call->arguments[2]
							 : call->caller;
}

static void begin(const struct latt_call *call, uint64_t shape)
{
	span_begin((struct span){ LATT_EVENT_OPENMP_REGION, .key = shape, .code = body_of(call) },
		   LATT_EVENT_OPENMP_REGION_ENTER);
}

static void enter_call(struct latt_tool *none, struct latt_call *call, void *context)
{
	begin(call, ONE_CALL);
}

static void leave_call(struct latt_tool *none, struct latt_call *call, void *context)
{
	span_end(LATT_EVENT_OPENMP_REGION, ONE_CALL, call->returned);
}

static void enter_pair(struct latt_tool *none, struct latt_call *call, void *context)
{
	begin(call, PAIR);
}

static void leave_pair(struct latt_tool *none, struct latt_call *call, void *context)
{
	span_end(LATT_EVENT_OPENMP_REGION, PAIR, call->returned);
}

// libomp calls these through its own PLT, as for a region that it finds it must serialise.
#define RUNTIMES "libomp.*,libomp-*,libiomp5*,libgomp*"

// GCC before 4.9 emits pairs, and so does Clang for a region whose `if` is false.
static struct wrap wraps[] = {
	{ "GOMP_parallel,GOMP_parallel_sections,GOMP_parallel_reductions,"
	  "GOMP_parallel_loop_*static,GOMP_parallel_loop_*dynamic,GOMP_parallel_loop_*guided,"
	  "GOMP_parallel_loop_*runtime,__kmpc_fork_call,__kmpc_fork_call_if",
	  "*",
	  { .enter = enter_call, .leave = leave_call },
	  .other_than = RUNTIMES },
	{ "GOMP_parallel_end,__kmpc_end_serialized_parallel",
	  "*",
	  { .leave = leave_pair },
	  .other_than = RUNTIMES },
	{ "GOMP_parallel*_start,__kmpc_serialized_parallel",
	  "*",
	  { .enter = enter_pair },
	  .other_than = RUNTIMES },
	{ 0 },
};

static const struct runtime_adapter openmp = {
	.name = "openmp",
	.init_calls = "omp_*,__kmpc_global_thread_num,__kmpc_begin,__kmpc_fork_*,GOMP_parallel*",
	.initialise = initialise,
	.kinds = { LATT_EVENT_OPENMP_REGION_ENTER, LATT_EVENT_OPENMP_REGION },
	.wraps = wraps,
};
RUNTIME_ADAPTER(openmp);
