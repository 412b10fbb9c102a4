#include "libattach/watch/census.h"

#include <fcntl.h>
#include <stdio.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/core/role.h"
#include "libattach/inject/landing.h"
#include "libattach/threads/threads.h"
#include "proto/macros.h"

static struct object *find_thread(const struct member *member, pid_t tid)
{
	return registry_find(&member->registry, LATT_EVENT_THREAD_START, (uint64_t)tid);
}

static void count_as_told(struct member *member)
{
	member->untold_births -= member->untold_births > 0;
}

void census_add(struct member *member, pid_t tid, uint64_t pthread, uint64_t start_routine,
		int64_t time_ns)
{
	if (find_thread(member, tid))
		return;
	if (time_ns == LATT_UNKNOWN && tid != member->pid)
		count_as_told(member);
	const char *role =
		tid == member->pid ? ROLE_MAIN : merge_role_at(&member->registry, start_routine);
	bool ours = !role && start_routine && member->process &&
		    landing_holds(member->process, start_routine);
	struct latt_event birth = {
		.kind = LATT_EVENT_THREAD_START,
		.ours = ours,
		.time_ns = time_ns,
		.thread = { tid, ours ? ROLE_OURS : role, pthread, start_routine },
	};
	registry_add(&member->registry, &birth, (uint64_t)tid);
}

void census_remove(struct member *member, pid_t tid, int64_t time_ns)
{
	struct object *thread = find_thread(member, tid);
	if (thread)
		registry_remove(&member->registry, thread, time_ns);
}

static void keep(struct member *member, pid_t tid)
{
	merge_keep(&member->registry, LATT_EVENT_THREAD_START, (uint64_t)tid);
}

void census_remove_all_but(struct member *member, pid_t tid)
{
	merge_begin(&member->registry);
	keep(member, tid);
	merge_remove_unkept(&member->registry, LATT_EVENT_THREAD_START, LATT_UNKNOWN);
}

// A main thread that has exited stays in the list for as long as the process lives.
static bool threads_are_as_known(const struct member *member)
{
	size_t count = 0, known = 0;
	AUTO_FREE pid_t *tids = tasks_list(member->process, &count);
	bool main_is_alive = task_has_memory(member->process, member->pid);
	FOR_EACH (tid, tids, count)
		if ((find_thread(member, *tid) != NULL) != (*tid != member->pid || main_is_alive))
			return false;
	for (const struct object *thread = member->registry.oldest[LATT_EVENT_THREAD_START]; thread;
	     thread = thread->next)
		known++;
	return count && known == count - !main_is_alive;
}

static void read_roll(struct member *member)
{
	if (!member->roll.threads && member->loader.process) {
		latt_error_destroy(
			threads_read(&member->loader, member->thread_source, &member->roll));
		member->roll_drains = member->context->drains;
	}
}

void census_call_roll(struct member *member)
{
	if (member->tracked && member->due >= DUE_RESYNC && !member->newborn)
		read_roll(member);
}

void census_forget_roll(struct member *member)
{
	free(member->roll.threads);
	member->roll = (struct threads){ 0 };
}

bool census_roll_is_ready(const struct member *member)
{
	return !member->roll.threads || member->roll_drains != member->context->drains;
}

static bool has_start_record(const struct member *member, pid_t tid)
{
	FOR_EACH (task, member->held, member->held_count)
		if (task->id == tid && task->record.kind == WATCH_THREAD_START)
			return true;
	return false;
}

// The kernel marks a thread as exiting before its tracepoint. So each one that we keep here is
// still to send the record of its exit.
bool census_take_threads(struct member *member)
{
	if (!member->tracked && member->loader.process && threads_are_as_known(member))
		return true;
	read_roll(member);
	const struct threads *roll = &member->roll;
	if (!roll->threads)
		return false;
	merge_begin(&member->registry);
	FOR_EACH (thread, roll->threads, roll->count)
		if (!thread->stat.exiting)
			keep(member, thread->tid);
	merge_remove_unkept(&member->registry, LATT_EVENT_THREAD_START, LATT_UNKNOWN);
	FOR_EACH (thread, roll->threads, roll->count)
		if (!thread->stat.exiting && !has_start_record(member, thread->tid))
			census_add(member, thread->tid, thread->entry.pthread,
				   thread->entry.start_routine, LATT_UNKNOWN);
	census_forget_roll(member);
	return true;
}

static bool is_known_child(const struct member *member, pid_t pid)
{
	struct watch_state unused;
	if (pid == getpid() ||
	    (member->tracked && kernel_read_state(&member->context->kernel, pid, &unused)))
		return true;
	return array_has_int(member->children, member->child_count, pid);
}

// A zombie is listed until its parent collects it, also one whose exit we have told.
static bool is_alive(pid_t pid)
{
	struct latt_process *process = NULL;
	struct latt_error *error = latt_process_open(pid, &process);
	bool alive = !error || latt_error_code(error) != LATT_ERROR_NO_PROCESS;
	latt_error_destroy(error);
	latt_process_close(process);
	return alive;
}

void census_take_children(struct member *member, bool replayed)
{
	// Once the kernel has the process, it adds the children itself.
	if (!member->context->follows_children || !member->process ||
	    (member->tracked && member->due != DUE_REPLAY && !member->was_quiet))
		return;
	size_t count;
	pid_t *children = tasks_list_children(member->process, &count);
	FOR_EACH (child, children, count) {
		pid_t *slot;
		if (is_known_child(member, *child) || !is_alive(*child) ||
		    !(slot = ARRAY_APPEND(member->new_children, member->new_child_count)))
			continue;
		*slot = *child;
		count_as_told(member);
		member_tell(member, &(struct latt_event){ LATT_EVENT_PROCESS_FORK, replayed,
							  .time_ns = LATT_UNKNOWN,
							  .process_fork.child = *child });
	}
	free(member->children);
	member->children = children;
	member->child_count = count;
}
