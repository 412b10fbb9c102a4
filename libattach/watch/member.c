#include "libattach/watch/member.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/watch/census.h"

void member_tell(struct member *member, const struct latt_event *event)
{
	outbox_add(&member->context->outbox, member->pid, event);
}

static void publish(struct registry *registry, const struct latt_event *event)
{
	struct member *member = (struct member *)registry;
	if (event->ours && event->kind == LATT_EVENT_THREAD_START)
		member->our_threads++;
	if (event->ours && event->kind == LATT_EVENT_THREAD_EXIT)
		member->our_threads--;
	struct latt_event told = *event;
	told.replayed = member->telling == TELL_AS_REPLAY && schema_is_birth(event->kind);
	if (member->telling != TELL_NOTHING)
		member_tell(member, &told);
}

static void tell_replayed(void *member, const struct latt_event *event)
{
	member_tell(member, event);
}

static uint64_t new_id(struct registry *registry)
{
	return ++((struct member *)registry)->context->outbox.last_id;
}

static void release(void *memory, size_t size)
{
	free(memory);
}

struct member *member_create(struct watch_context *context, pid_t pid, struct latt_process *process)
{
	static const struct registry_hooks hooks = { malloc, release, publish, new_id };
	struct member *member = malloc(sizeof(*member));
	if (member)
		*member = (struct member){ .registry.hooks = &hooks,
					   .context = context,
					   .pid = pid,
					   .process = process,
					   .owns_process = !process,
					   .fate.memory = -1,
					   .needs_probes = true,
					   .due = DUE_REPLAY,
					   .due_since_ns = clock_now_ns() };
	return member;
}

static void forget_program(struct member *member)
{
	registry_clear(&member->registry);
	member->our_threads = 0;
	picture_clear(&member->picture);
	census_forget_roll(member);
	loader_deinit(&member->loader);
	member->loader.process = NULL;
	fate_deinit(&member->fate);
	member->fate = (struct fate){ .memory = -1 };
	free(member->exe);
	member->exe = NULL;
}

void member_destroy(struct member *member)
{
	if (!member)
		return;
	closer_take(&member->context->closer, &member->probes);
	forget_program(member);
	latt_error_destroy(member->why_no_probes);
	if (member->owns_process)
		latt_process_close(member->process);
	free(member->held);
	free(member->children);
	free(member->new_children);
	free(member);
}

// A child is a copy of its parent, so it has a replay however soon it ends.
void member_adopt(struct member *member, const struct member *parent, const struct watch_task *fork)
{
	member->tracked = true;
	kernel_read_layout(&member->context->kernel, member->pid, &member->layout);
	if (!parent)
		return;
	member->born_ns = member->newborn_ns = fork->record.time_ns;
	member->newborn = true;
	member->exe = parent->exe ? strdup(parent->exe) : NULL;
	if (parent->due >= DUE_RESYNC)
		return;
	member->route = parent->route;
	picture_from_registry(&member->picture, &parent->registry);
	member_settle(member, &(struct settlement){ member->born_ns, false, parent->load_count,
						    fork->pthread });
}

void member_want_picture(struct member *member, enum due due)
{
	if (!member->due)
		member->due_since_ns = clock_now_ns();
	member->due = GREATER(member->due, due);
	member->layout.epoch = ++member->context->last_epoch;
	if (member->tracked)
		kernel_set_layout(&member->context->kernel, member->pid, &member->layout);
}

static void take_task(struct member *member, const struct watch_task *task)
{
	int64_t time_ns = task->record.time_ns;
	if (task->record.kind == WATCH_THREAD_START)
		census_add(member, task->id, task->pthread, task->start_routine, time_ns);
	else if (task->record.kind == WATCH_THREAD_EXIT)
		census_remove(member, task->id, time_ns);
	else
		member_tell(member,
			    &(struct latt_event){ LATT_EVENT_PROCESS_FORK, .time_ns = time_ns,
						  .process_fork.child = task->id });
}

static void tell_loss(struct member *member, int64_t time_ns, int64_t count)
{
	member_tell(member, &(struct latt_event){ LATT_EVENT_LOST, .time_ns = time_ns,
						  .lost.count = count });
}

static void end_replay(struct member *member, int64_t time_ns, const char *gap)
{
	const struct watch_context *context = member->context;
	const struct latt_error *cause =
		member->why_no_probes ? member->why_no_probes : context->why_no_kernel;
	char text[1024];
	if (!gap && member->route == ROUTE_SNAPSHOTS) {
		snprintf(text, sizeof(text), "short-lived %s may be missed between snapshots%s%s",
			 member->tracked ? "libraries" : "libraries, threads and children",
			 cause ? ": " : "", cause ? latt_error_message(cause) : "");
		gap = text;
	}
	member_tell(member,
		    &(struct latt_event){ LATT_EVENT_REPLAY_END, .time_ns = time_ns,
					  .replay_end = { gap, route_name(member->route) } });
}

// The loader counts every library that it adds, so we know how many came and went unseen.
static int64_t merge_libraries_counting(struct member *member, const struct settlement *settlement)
{
	uint64_t added = picture_merge(&member->picture, &member->registry,
				       settlement->on_time ? settlement->taken_ns : LATT_UNKNOWN);
	int64_t unseen = (int64_t)(settlement->load_count - member->load_count - added);
	bool counted = member->counts_gaps && settlement->load_count && member->due;
	member->load_count = settlement->load_count;
	member->counts_gaps = settlement->load_count;
	picture_clear(&member->picture);
	return counted && unseen > 0 ? 2 * LESSER(unseen, INT32_MAX) : 0;
}

void member_settle(struct member *member, const struct settlement *settlement)
{
	enum due due = member->due;
	member->telling = due == DUE_REPLAY   ? TELL_NOTHING
			  : due == DUE_RESYNC ? TELL_AS_REPLAY
					      : TELL_LIVE;
	int64_t lost = merge_libraries_counting(member, settlement);
	const char *gap = settlement->gap;
	if (member->newborn)
		census_add(member, member->pid, settlement->main_pthread, 0, member->newborn_ns);
	else if (due >= DUE_RESYNC && !census_take_threads(member) && !gap)
		gap = "its threads could not be read";
	if (due == DUE_REPLAY)
		registry_replay(&member->registry, tell_replayed, member);
	if (due >= DUE_RESYNC && !member->newborn)
		census_take_children(member, true);
	if (due >= DUE_RESYNC) {
		lost += member->untold_births;
		member->untold_births = 0;
		member->was_quiet = false;
	}
	member->telling = TELL_LIVE;
	member->newborn = false;
	member->due = DUE_NOTHING;
	if (lost)
		tell_loss(member, settlement->taken_ns, lost);
	if (due >= DUE_RESYNC)
		end_replay(member, settlement->taken_ns, gap);
	FOR_EACH (task, member->held, member->held_count)
		take_task(member, task);
	member->held_count = 0;
}

void member_give_up(struct member *member, int64_t time_ns, const char *reason)
{
	if (member->due < DUE_RESYNC) {
		member->due = DUE_NOTHING;
		return;
	}
	picture_clear(&member->picture);
	member->picture.partial = true;
	member_settle(member, &(struct settlement){ time_ns, .gap = reason });
}

static void take_pass(struct member *member, const struct watch_pass_end *end)
{
	member->passes = end->passes;
	bool current = end->epoch == member->layout.epoch;
	enum due due = member->due;
	if (!current && (due == DUE_RESYNC || (due == DUE_REPLAY && !member->newborn)))
		return;
	if (!end->whole || !picture_fits(&member->picture, &member->registry)) {
		member_want_picture(member, DUE_CATCH_UP);
		return;
	}
	// The same loader after an exec has run into the probes that we had.
	bool unbroken = member->newborn && member->probes.count;
	if (unbroken)
		member->needs_probes = false;
	// An older pass still follows straight on the one before it.
	if (due == DUE_CATCH_UP && !end->new_epoch)
		member->due = DUE_NOTHING;
	bool on_time = !member->due || (unbroken && !end->new_epoch);
	member_settle(member, &(struct settlement){ end->record.time_ns, on_time, end->load_count,
						    end->pthread });
	if (due && !current)
		member->due = DUE_CATCH_UP;
}

static void take_or_hold(struct member *member, const struct watch_task *task)
{
	if (task->record.kind == WATCH_THREAD_EXIT && task->id == member->anchor &&
	    !task->process_is_ending)
		member->needs_probes = true;
	if (member->due < DUE_RESYNC) {
		take_task(member, task);
		return;
	}
	struct watch_task *slot = ARRAY_APPEND(member->held, member->held_count);
	if (slot)
		*slot = *task;
	else
		tell_loss(member, task->record.time_ns, 1);
}

// /proc has the real path, for as long as this is the program that runs.
static void take_exec(struct member *member, const struct watch_exec *exec)
{
	if (exec->execs <= member->execs)
		return;
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/exe", member->pid);
	AUTO_FREE char *exe = file_read_link(AT_FDCWD, path);
	struct watch_state state;
	bool current = exe && kernel_read_state(&member->context->kernel, member->pid, &state) &&
		       state.execs == exec->execs && state.born_ns == member->born_ns;
	member->execs = exec->execs;
	const char *given = *exec->path ? exec->path : NULL;
	member_on_exec(member, exec->record.time_ns, current ? exe : given);
}

void member_take_record(struct member *member, const struct watch_record *record)
{
	const void *whole = record;
	struct latt_event event;
	switch (record->kind) {
	case WATCH_LIST:
		picture_add_list(&member->picture, whole);
		break;
	case WATCH_LIBRARY:
		picture_describe(&member->picture, whole, member->process, member->exe,
				 member->due || member->our_threads);
		break;
	case WATCH_PASS_END:
		take_pass(member, whole);
		break;
	case WATCH_EXEC:
		take_exec(member, whole);
		break;
	case WATCH_EXIT:
		event = member_exit_event(member, record->time_ns,
					  ((const struct watch_exit *)whole)->status);
		member->tracked = false;
		member_on_exit(member, &event);
		break;
	case WATCH_HUSH:
		member_on_hush(member);
		break;
	default:
		take_or_hold(member, whole);
		break;
	}
}

void member_on_hush(struct member *member)
{
	member->was_quiet = member->needs_probes = true;
	member->newborn = false;
	census_forget_roll(member);
	member_want_picture(member, DUE_RESYNC);
}

void member_untrack(struct member *member)
{
	if (member->tracked)
		kernel_remove_process(&member->context->kernel, member->pid);
	member->tracked = member->newborn = false;
	census_forget_roll(member);
	closer_take(&member->context->closer, &member->probes);
}

struct latt_event member_exit_event(const struct member *member, int64_t time_ns, int status)
{
	if (status != WATCH_NO_STATUS || !member->process)
		return fate_exit_event(time_ns, status == WATCH_NO_STATUS ? NULL : &status);
	struct latt_event event = fate_read_exit(member->process);
	event.time_ns = time_ns;
	return event;
}

// Everything of the old program ends with this event, and the new one gets a replay of its own.
void member_on_exec(struct member *member, int64_t time_ns, const char *exe)
{
	member_give_up(member, time_ns,
		       "it ran another program before its libraries could be read");
	census_remove_all_but(member, member->pid);
	char *kept = exe ? strdup(exe) : NULL;
	forget_program(member);
	member->exe = kept;
	member_tell(member, &(struct latt_event){ LATT_EVENT_PROCESS_EXEC, .time_ns = time_ns,
						  .process_exec.exe = kept });
	member->due = DUE_REPLAY;
	member->due_since_ns = clock_now_ns();
	member->needs_probes = true;
	member->was_quiet = member->context->kernel.brokered;
	member->newborn = member->tracked && !member->was_quiet;
	member->newborn_ns = time_ns;
	member->load_count = 0;
	member->counts_gaps = true;
}

void member_on_exit(struct member *member, const struct latt_event *event)
{
	member_give_up(member, event->time_ns, "it exited before its libraries could be read");
	census_remove_all_but(member, 0);
	member_tell(member, event);
	member_leave(member);
}

void member_leave(struct member *member)
{
	member_untrack(member);
	member->gone = true;
}
