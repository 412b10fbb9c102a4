#include "runtimes/opencl/flights.h"

#include "agent/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

struct flight *opencl_flight_create(size_t name_size)
{
	struct flight *flight = gpu_allocate(sizeof(*flight) + name_size);
	if (flight)
		flight->size = sizeof(*flight) + name_size;
	else
		gpu_note_loss();
	return flight;
}

void opencl_flight_destroy(struct flight *flight)
{
	gpu_cause_release(flight->is_copy ? &flight->copy.cause : &flight->kernel.cause);
	// The last event takes its queue and context along, and the driver's destructors may have
	// run.
	if (flight->event && !agent->exiting)
		opencl_call.clReleaseEvent(flight->event);
	gpu_release(flight, flight->size);
}

void opencl_flights_add(struct counted *queue, struct flight *flight)
{
	sys_lock(&opencl.lock);
	if (queue->last)
		queue->last->next = flight;
	else
		queue->first = flight;
	queue->last = flight;
	sys_unlock(&opencl.lock);
	gpu_request_poll();
}

static bool read_time(const struct flight *flight, cl_profiling_info which, int64_t *ret)
{
	return !opencl_call.clGetEventProfilingInfo(flight->event, which, sizeof(*ret), ret, NULL);
}

// Few drivers can compare their clock with the host's. But each stamps a command as queued during
// the call that enqueues it, which bounds the offset on both sides. We keep the least that fits,
// so no command seems to start before its call, nor to end after it did.
static int64_t offset_for(struct device *device, const struct flight *flight, int64_t queued_ns)
{
	int64_t least_ns = flight->before_ns - queued_ns, most_ns = flight->after_ns - queued_ns;
	int64_t offset_ns = device->offset_ns;
	if (!offset_ns || offset_ns < least_ns || offset_ns > most_ns)
		device->offset_ns = offset_ns = least_ns;
	return offset_ns;
}

static void report(struct device *device, struct flight *flight, bool succeeded)
{
	int64_t queued_ns, start_ns, end_ns;
	if (succeeded && flight->timed &&
	    read_time(flight, CL_PROFILING_COMMAND_QUEUED, &queued_ns) &&
	    read_time(flight, CL_PROFILING_COMMAND_START, &start_ns) &&
	    read_time(flight, CL_PROFILING_COMMAND_END, &end_ns) && start_ns <= end_ns) {
		int64_t offset_ns = offset_for(device, flight, queued_ns);
		start_ns += offset_ns;
		end_ns += offset_ns;
	} else {
		start_ns = end_ns = LATT_UNKNOWN;
	}
	if (flight->is_copy)
		gpu_copy_ended(&flight->copy, start_ns, end_ns);
	else
		gpu_kernel_ended(&flight->kernel, start_ns, end_ns);
}

// Returns the one after it.
static struct flight *pass(struct counted *queue, struct flight *before, struct flight *flight,
			   bool unlink)
{
	sys_lock(&opencl.lock);
	struct flight *next = flight->next;
	if (unlink && before)
		before->next = next;
	else if (unlink)
		queue->first = next;
	if (unlink && !next)
		queue->last = before;
	sys_unlock(&opencl.lock);
	return next;
}

void opencl_flights_land(struct counted *queue, bool thoroughly)
{
	if (!queue->first || atomic_exchange(&queue->landing, true))
		return;
	thoroughly &= !!(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
	// It ends there, or a busy program could keep this thread for ever.
	sys_lock(&opencl.lock);
	const struct flight *last = queue->last;
	sys_unlock(&opencl.lock);
	for (struct flight *before = NULL, *flight = last ? queue->first : NULL, *next; flight;
	     flight = next) {
		cl_int status = CL_INVALID_EVENT;
		opencl_call.clGetEventInfo(flight->event, CL_EVENT_COMMAND_EXECUTION_STATUS,
					   sizeof(status), &status, NULL);
		bool ended = status <= CL_COMPLETE;
		if (!ended && !thoroughly)
			break;
		next = pass(queue, before, flight, ended);
		next = flight == last ? NULL : next;
		if (ended) {
			report(queue->device, flight, status == CL_COMPLETE);
			opencl_flight_destroy(flight);
		} else {
			before = flight;
		}
	}
	queue->landing = false;
}
