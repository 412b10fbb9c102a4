// The stacks of running threads, sampled by the kernel. Many are asked for at once, since a thread
// that waits for a CPU is not sampled until it has one.
#include <errno.h>
#include <poll.h>

#include "libattach/base/clock.h"
#include "libattach/stacks/survey.h"
#include "libattach/trace/sample.h"

#define MAX_BATCH 256
#define PATIENCE_NS (100 * NS_PER_MS)
// A sample begins at the stack pointer, and in an epilogue the rules still point below that.
#define MAX_SAMPLES 6

struct batch {
	size_t count;
	struct capture *captures[MAX_BATCH];
	struct sampler samplers[MAX_BATCH];
	struct pollfd polls[MAX_BATCH];
};

static bool add(struct survey *survey, struct batch *batch, struct capture *capture)
{
	struct sampler *sampler = &batch->samplers[batch->count];
	if (sampler_init(sampler, survey->process, capture->tid)) {
		batch->polls[batch->count] = (struct pollfd){ sampler->fd, POLLIN };
		batch->captures[batch->count++] = capture;
		return true;
	}
	if (errno == ESRCH || !task_exists(survey->process, capture->tid))
		return true;
	// With others open, we may just have met a limit.
	survey->perf_is_forbidden = !batch->count;
	return false;
}

static void drop(struct batch *batch, size_t index)
{
	sampler_deinit(&batch->samplers[index]);
	batch->count--;
	batch->captures[index] = batch->captures[batch->count];
	batch->samplers[index] = batch->samplers[batch->count];
	batch->polls[index] = batch->polls[batch->count];
}

// Returns whether the sampler has served. The thread may also have blocked or ended.
static bool collect(struct survey *survey, struct capture *capture, const struct sampler *sampler)
{
	struct sample sample;
	if (!sampler_read(sampler, &sample)) {
		capture_in_place(survey, capture, false);
		return capture->progress != CAPTURE_MOVING;
	}
	capture->activity = (struct activity){ COST_RUNNING };
	capture_from_registers(survey, capture, &sample.registers, sample.stack, sample.stack_size);
	capture->unsampled = ++capture->samples == MAX_SAMPLES;
	return true;
}

static void collect_all(struct survey *survey, struct batch *batch)
{
	int64_t progress_ns = clock_now_ns(), now_ns = progress_ns;
	while (batch->count && now_ns < LESSER(progress_ns + PATIENCE_NS, survey->deadline_ns)) {
		poll(batch->polls, batch->count, 1);
		size_t before = batch->count;
		for (size_t i = batch->count; i--;)
			if (collect(survey, batch->captures[i], &batch->samplers[i]))
				drop(batch, i);
		now_ns = clock_now_ns();
		if (batch->count < before)
			progress_ns = now_ns;
	}
	while (batch->count) {
		batch->captures[0]->unsampled = true;
		drop(batch, 0);
	}
}

void capture_by_sampling(struct survey *survey)
{
	struct batch batch = { 0 };
	FOR_EACH (capture, survey->captures, survey->count) {
		if (survey->perf_is_forbidden || batch.count == MAX_BATCH)
			break;
		if (capture->progress == CAPTURE_MOVING && !capture->unsampled &&
		    !add(survey, &batch, capture))
			break;
	}
	collect_all(survey, &batch);
}
