#include "agent/gpu/tracer.h"

#include "agent/gpu/api.h"
#include "agent/gpu/calls.h"
#include "agent/thread_state.h"

// A call goes on with more arguments than any of these functions has. Those that it lacks are what
// the registers and the caller's stack happen to hold. Structures that go by value lie in the same
// places, and none of the functions takes or returns a vector.
typedef uint64_t word;
#define PARAMETERS                                                                              \
	word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, \
		word l, word m, word n, word o, word p, word q, word r, double x, double y,     \
		double z, double w
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, x, y, z, w

struct result {
	word first, second;
};

static struct result call_and_report(PARAMETERS)
{
	struct gpu_thread *thread = &thread_state_peek()->gpu;
	struct gpu_call *call = &thread->calls[thread->depth - 1];
	int64_t correlation = call->correlation;
	struct result (*next)(PARAMETERS) = ((struct gpu_function *)call->data)->after_tracer;
	struct result result = next(ARGUMENTS);
	if (call->correlation == correlation)
		gpu_call_end(call, result.first);
	return result;
}

void *tracer_enter(void *context, struct call_frame *frame)
{
	struct gpu_function *function = context;
	struct gpu_call *call =
		gpu_call_begin(function->runtime, function->name, &frame->return_address);
	if (!call)
		return function->after_tracer;
	call->data = function;
	return call_and_report;
}
