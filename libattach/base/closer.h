// Closing a probe waits for the kernel, up to 100 ms for each. Events must be read meanwhile, so
// that is done on other threads.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// Zeros are an empty set.
struct descriptors {
	size_t count;
	int *fds;
};

// Takes `fd`. Returns false, with errno set, if that is negative or there is no memory.
bool descriptors_add(struct descriptors *descriptors, int fd);
void descriptors_close(struct descriptors *descriptors);

// Zeros are an idle one.
struct closer {
	size_t count;
	pthread_t *threads;
};

// Takes the descriptors, and leaves the set empty.
void closer_take(struct closer *closer, struct descriptors *descriptors);
// Returns when all are closed.
void closer_deinit(struct closer *closer);
