// Threads, as a snapshot shows them.
#include "libattach/core/role.h"
#include "libattach/inspect/inspection.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"

static void describe(struct inspection *inspection, const struct thread *thread,
		     struct latt_thread *ret)
{
	struct latt_process *process = inspection->loader.process;
	struct function start = inspection_function(inspection, thread->entry.start_routine);
	*ret = (struct latt_thread){
		.tid = thread->tid,
		.pthread = thread->entry.pthread,
		.name = pool_copy_text(inspection->pool, thread->stat.name),
		.state = task_state_name(thread->stat.state),
		.role = start.role,
		.start_routine = start.address,
		.start_routine_name = start.name,
		.start_routine_library = inspection_library(inspection, start.library),
		.stack_low = thread->entry.stack_low,
		.stack_high = thread->entry.stack_high,
	};
	if (thread->inner_tid && thread->inner_tid == inspection->presence.control_tid)
		ret->role = ROLE_OURS;
	if (thread->tid != process->pid)
		return;
	ret->role = ROLE_MAIN;
	// The kernel made this stack, unless the process is a fork of some other thread.
	struct mapping stack;
	if (!ret->stack_high && thread->stat.stack_start &&
	    maps_query(process, thread->stat.stack_start, &stack)) {
		ret->stack_low = stack.start;
		ret->stack_high = stack.end;
	}
}

static void note_gaps(struct inspection *inspection)
{
	size_t bare = 0;
	FOR_EACH (thread, inspection->threads.threads, inspection->threads.count) {
		if (thread->stat.exiting && !thread->entry.pthread)
			inspection_note_gap(inspection, "threads",
					    "the main thread has exited, and has no state left");
		else
			bare += !thread->entry.pthread;
	}
	const char *why = inspection_why_no_glibc(inspection);
	if (why)
		inspection_note_gap(inspection, "threads", "%s unknown: %s",
				    bare ? "handles, stacks and start routines are"
					 : "start routines are",
				    why);
	else if (bare)
		inspection_note_gap(
			inspection, "threads",
			"no pthread descriptor was found for %zu of them, as after a raw "
			"clone; only what the kernel knows of those is given",
			bare);
}

struct latt_error *inspect_threads(struct inspection *inspection)
{
	struct threads *threads = &inspection->threads;
	struct latt_thread *views =
		POOL_ARRAY(inspection->pool, struct latt_thread, threads->count);
	const struct latt_thread **list =
		POOL_ARRAY(inspection->pool, const struct latt_thread *, threads->count);
	if (!views || !list)
		return error_no_memory();
	for (size_t i = 0; i < threads->count; i++) {
		describe(inspection, &threads->threads[i], &views[i]);
		list[i] = &views[i];
	}
	inspection->thread_views = views;
	inspection->snapshot->threads = list;
	inspection->snapshot->thread_count = threads->count;
	note_gaps(inspection);
	return NULL;
}
