#include "daemon/service/stuck_queues.h"

#include <string.h>
#include <time.h>

#include "daemon/service/gpu.h"
#include "daemon/service/reply.h"
#include "proto/macros.h"

#define WATCH_MS 200

// ROCr has a thread of its own from when it is initialised.
static bool uses_rocr(const struct latt_stacks *stacks)
{
	size_t groups = 0;
	FOR_EACH (stack, stacks->threads, stacks->thread_count) {
		if ((*stack)->group < groups)
			continue;
		groups++;
		FOR_EACH (frame, (*stack)->frames, (*stack)->frame_count)
			if ((*frame)->library && strstr((*frame)->library, "libhsa-runtime64"))
				return true;
	}
	return false;
}

static bool has_work(const struct latt_gpu_queue *queue)
{
	return queue->read_index >= 0 && queue->read_index < queue->write_index;
}

static bool any_has_work(const struct latt_gpu *gpu)
{
	FOR_EACH (queue, gpu->queues, gpu->queue_count)
		if (has_work(*queue))
			return true;
	return false;
}

static void add_unmoved(struct json_object *list, const struct latt_gpu *before,
			const struct latt_gpu *after)
{
	FOR_EACH (now, after->queues, after->queue_count)
		FOR_EACH (then, before->queues, before->queue_count)
			if ((*then)->handle == (*now)->handle && has_work(*then) &&
			    (*then)->read_index == (*now)->read_index)
				reply_describe_queue(json_append_object(list), *now);
}

void reply_add_stuck_queues(struct json_object *reply, struct latt_process *process,
			    const struct latt_stacks *stacks)
{
	if (!uses_rocr(stacks))
		return;
	const struct latt_inspect_opts opts = { sizeof(opts), LATT_INSPECT_GPU };
	struct latt_snapshot *before = NULL, *after = NULL;
	struct latt_error *error = latt_inspect(process, &opts, &before);
	if (!error && any_has_work(before->gpu)) {
		nanosleep(&(struct timespec){ .tv_nsec = WATCH_MS * NS_PER_MS }, NULL);
		error = latt_inspect(process, &opts, &after);
	}
	struct json_object *list =
		json_add(reply, "stuck_queues", error ? NULL : json_object_new_array());
	if (error)
		reply_add_gap(json_member(reply, "incomplete"), "gpu", latt_error_message(error));
	else if (after)
		add_unmoved(list, before->gpu, after->gpu);
	latt_error_destroy(error);
	latt_snapshot_destroy(before);
	latt_snapshot_destroy(after);
}
