// Commands that are under way. Each has an event, which tells when it has ended and what it took.
#pragma once

#include "runtimes/opencl/opencl.h"

struct flight {
	struct flight *next;
	cl_event event; // We have a reference to it.
	bool timed, is_copy;
	int64_t before_ns, after_ns; // Around the call that enqueued it.
	union {
		struct gpu_kernel kernel;
		struct gpu_copy copy;
	};
	size_t size;
	char name[];
};

// NULL if there is no memory, which counts as a loss.
struct flight *opencl_flight_create(size_t name_size);
// It reports nothing.
void opencl_flight_destroy(struct flight *flight);

// The caller is a user of the queue, which takes the flight over.
void opencl_flights_add(struct counted *queue, struct flight *flight);
// Reports those that have ended; unless `thoroughly`, only up to the first that has not.
void opencl_flights_land(struct counted *queue, bool thoroughly);
