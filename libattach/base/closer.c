#include "libattach/base/closer.h"

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "proto/macros.h"

#define MAX_CLOSING_THREADS 64

bool descriptors_add(struct descriptors *descriptors, int fd)
{
	int *slot = fd < 0 ? NULL : ARRAY_APPEND(descriptors->fds, descriptors->count);
	if (slot)
		*slot = fd;
	else
		close_if_open(&fd);
	return slot;
}

void descriptors_close(struct descriptors *descriptors)
{
	FOR_EACH (fd, descriptors->fds, descriptors->count)
		close(*fd);
	free(descriptors->fds);
	*descriptors = (struct descriptors){ 0 };
}

static void *close_and_free(void *descriptors)
{
	descriptors_close(descriptors);
	free(descriptors);
	return NULL;
}

static void forget_finished(struct closer *closer)
{
	size_t kept = 0;
	FOR_EACH (thread, closer->threads, closer->count)
		if (pthread_tryjoin_np(*thread, NULL) != 0)
			closer->threads[kept++] = *thread;
	closer->count = kept;
}

static bool start_closing(struct closer *closer, struct descriptors *batch)
{
	if (!closer->threads)
		closer->threads = calloc(MAX_CLOSING_THREADS, sizeof(*closer->threads));
	forget_finished(closer);
	if (!closer->threads || closer->count == MAX_CLOSING_THREADS)
		return false;
	struct latt_error *error =
		thread_create(close_and_free, batch, &closer->threads[closer->count]);
	bool started = !error;
	latt_error_destroy(error);
	closer->count += started;
	return started;
}

void closer_take(struct closer *closer, struct descriptors *descriptors)
{
	struct descriptors *batch = descriptors->count ? malloc(sizeof(*batch)) : NULL;
	if (!batch) {
		descriptors_close(descriptors);
		return;
	}
	*batch = *descriptors;
	*descriptors = (struct descriptors){ 0 };
	if (!start_closing(closer, batch))
		close_and_free(batch);
}

void closer_deinit(struct closer *closer)
{
	FOR_EACH (thread, closer->threads, closer->count)
		pthread_join(*thread, NULL);
	free(closer->threads);
	*closer = (struct closer){ 0 };
}
