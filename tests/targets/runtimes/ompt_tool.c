// A plain OMPT tool. It stamps each thread, region and task in its data word, checks the stamp
// wherever it meets that word again, and prints its counts as it is finalised.
#include <omp-tools.h>

#include "target.h"

#ifndef STAMP
#define STAMP 1
#endif

enum kind {
	THREAD = 1,
	REGION,
	TASK,
};

static _Atomic int threads, regions, tasks, ends, barriers;
static ompt_get_thread_data_t get_thread_data;
static ompt_get_parallel_info_t get_parallel_info;
static ompt_get_task_info_t get_task_info;

static void stamp(ompt_data_t *data, enum kind kind)
{
	static _Atomic uint64_t serial;
	data->value = ++serial << 16 | STAMP << 8 | kind;
}

static void check(const ompt_data_t *data, enum kind kind)
{
	CHECK(!data || (uint16_t)data->value == (STAMP << 8 | kind));
}

static void thread_begin(ompt_thread_t type, ompt_data_t *thread)
{
	CHECK(!thread->value);
	stamp(thread, THREAD);
	threads++;
}

static void thread_end(ompt_data_t *thread)
{
	check(thread, THREAD);
}

static void parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *region,
			   unsigned size, int flags, const void *code)
{
	CHECK(!region->value);
	check(task, TASK);
	stamp(region, REGION);
	regions++;
}

static void parallel_end(ompt_data_t *region, ompt_data_t *task, int flags, const void *code)
{
	check(region, REGION);
	check(task, TASK);
	ends++;
}

static void implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_data_t *task,
			  unsigned size, unsigned index, int flags)
{
	if (endpoint == ompt_scope_begin && flags & ompt_task_initial)
		stamp(region, REGION);
	if (endpoint == ompt_scope_begin)
		stamp(task, TASK);
	check(task, TASK);
	check(get_thread_data(), THREAD);
}

static void task_create(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *task,
			int flags, int has_dependences, const void *code)
{
	ompt_data_t *current, *region, *same_region;
	int size;
	CHECK(get_task_info(0, NULL, &current, NULL, &region, NULL) == 2);
	CHECK(get_parallel_info(0, &same_region, &size) == 2);
	CHECK(current->value == parent->value && region->value == same_region->value);
	check(parent, TASK);
	check(region, REGION);
	CHECK(!task->value);
	stamp(task, TASK);
	tasks++;
}

static void task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next)
{
	check(prior, TASK);
	check(next, TASK);
}

static void sync_region(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
			ompt_data_t *region, ompt_data_t *task, const void *code)
{
	check(region, REGION);
	check(task, TASK);
	barriers += endpoint == ompt_scope_begin;
}

static int initialise(ompt_function_lookup_t lookup, int device, ompt_data_t *own)
{
	ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
	get_thread_data = (ompt_get_thread_data_t)lookup("ompt_get_thread_data");
	get_parallel_info = (ompt_get_parallel_info_t)lookup("ompt_get_parallel_info");
	get_task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
#define SET(name) CHECK(set(ompt_callback_##name, (ompt_callback_t)(name)) == ompt_set_always)
	SET(thread_begin);
	SET(thread_end);
	SET(parallel_begin);
	SET(parallel_end);
	SET(implicit_task);
	SET(task_create);
	SET(task_schedule);
	if (STAMP % 2)
		SET(sync_region);
	own->value = STAMP;
	return 1;
}

static void finalise(ompt_data_t *own)
{
	printf("tool %d %d %d %d %d %d\n", (int)own->value, threads > 2, regions, ends, tasks,
	       barriers);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
	static ompt_start_tool_result_t result = { initialise, finalise };
	return STAMP ? &result : NULL;
}
