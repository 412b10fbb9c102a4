#include "agent/gpu/tracer.h"

#include "agent/gpu/api.h"
#include "agent/gpu/calls.h"
#include "arch/agent.h"

static struct gpu_function *functions[ARCH_TRACER_COUNT];

void *tracer_create(struct gpu_function *function)
{
	static size_t count;
	if (count == ARCH_TRACER_COUNT)
		return NULL;
	functions[count] = function;
	return arch_tracers + count++ * ARCH_TRACER_SIZE;
}

traced_result on_traced_call(const struct traced_frame *frame, double a, double b, double c,
			     double d)
{
	const struct gpu_function *function = functions[frame->index];
	struct gpu_call *call = gpu_call_begin(function->runtime, function->name, frame);
	int64_t correlation = call ? call->correlation : 0;
	traced_result result =
		traced_frame_call(frame, (const double[]){ a, b, c, d }, function->after_tracer);
	if (call && call->correlation == correlation)
		gpu_call_end(call, (uint64_t)result);
	return result;
}
