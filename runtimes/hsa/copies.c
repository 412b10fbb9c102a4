// Asynchronous copies, which the runtime does with queues of its own that we do not watch.
#include "runtimes/hsa/flights.h"

#define COPY_PARAMETERS                                                                  \
	void *to, uint64_t to_agent, const void *from, uint64_t from_agent, size_t size, \
		uint32_t dependency_count, const void *dependencies, uint64_t signal
#define COPY_ARGUMENTS to, to_agent, from, from_agent, size, dependency_count, dependencies, signal
#define RECT_PARAMETERS                                                                          \
	const void *to, const void *to_offset, const void *from, const void *from_offset,        \
		const uint32_t *range, uint64_t agent, int direction, uint32_t dependency_count, \
		const void *dependencies, uint64_t signal

static int (*_Atomic next_amd_memory_async_copy)(COPY_PARAMETERS);
static int (*_Atomic next_amd_memory_async_copy_on_engine)(COPY_PARAMETERS, int, bool);
static int (*_Atomic next_amd_memory_async_copy_rect)(RECT_PARAMETERS);

// The runtime never completes the signal of an empty copy.
static uint64_t begin(uint64_t size, uint64_t from_agent, uint64_t to_agent, uint64_t signal)
{
	if (!hsa.following || !size || !signal || !gpu_wants(LATT_EVENT_GPU_COPY) || !gpu_thread())
		return 0;
	struct gpu_copy copy = { "hsa", (int64_t)size, hsa_agent_id(from_agent),
				 hsa_agent_id(to_agent), gpu_cause_take() };
	return flight_begin_copy(&copy, signal);
}

static int end(uint64_t ticket, int status)
{
	if (ticket && status)
		flight_cancel_copy(ticket);
	return status;
}

static int wrap_amd_memory_async_copy(COPY_PARAMETERS)
{
	uint64_t ticket = begin(size, from_agent, to_agent, signal);
	return end(ticket, next_amd_memory_async_copy(COPY_ARGUMENTS));
}

static int wrap_amd_memory_async_copy_on_engine(COPY_PARAMETERS, int engine, bool forced)
{
	uint64_t ticket = begin(size, from_agent, to_agent, signal);
	return end(ticket, next_amd_memory_async_copy_on_engine(COPY_ARGUMENTS, engine, forced));
}

// It names only the agent that does the work.
static int wrap_amd_memory_async_copy_rect(RECT_PARAMETERS)
{
	uint64_t ticket = begin(range ? (uint64_t)range[0] * range[1] * range[2] : 0, 0, 0, signal);
	return end(ticket, next_amd_memory_async_copy_rect(to, to_offset, from, from_offset, range,
							   agent, direction, dependency_count,
							   dependencies, signal));
}

const struct hsa_wrapper hsa_copy_wrappers[] = {
	HSA_WRAPPER(amd_memory_async_copy),
	HSA_WRAPPER(amd_memory_async_copy_on_engine, true),
	HSA_WRAPPER(amd_memory_async_copy_rect),
	{ 0 },
};
