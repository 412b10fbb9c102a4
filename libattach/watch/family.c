#include "libattach/watch/family.h"

#include <fcntl.h>
#include <stdio.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"
#include "libattach/watch/attend.h"
#include "libattach/watch/census.h"

void family_deinit(struct family *family)
{
	FOR_EACH (member, family->members, family->count)
		member_destroy(*member);
	free(family->members);
	family->members = NULL;
	family->count = 0;
}

static void tell_loss(struct family *family, uint64_t count)
{
	outbox_add(&family->context->outbox, family->root,
		   &(struct latt_event){ LATT_EVENT_LOST, .time_ns = clock_now_ns(),
					 .lost.count = (int64_t)count });
}

struct member *family_add(struct family *family, pid_t pid, struct latt_process *process)
{
	struct member *member = member_create(family->context, pid, process);
	struct member **slot = member ? ARRAY_APPEND(family->members, family->count) : NULL;
	if (slot)
		return *slot = member;
	member_destroy(member);
	tell_loss(family, 1);
	return NULL;
}

struct member *family_find(const struct family *family, pid_t pid)
{
	FOR_EACH (member, family->members, family->count)
		if ((*member)->pid == pid && !(*member)->gone)
			return *member;
	return NULL;
}

static void take_new_children(struct family *family, struct member *parent)
{
	FOR_EACH (child, parent->new_children, parent->new_child_count)
		if (!family_find(family, *child))
			family_add(family, *child, NULL);
	parent->new_child_count = 0;
}

// Its number has gone to another, so it has exited, and the state in the kernel is not its own.
static void end_predecessor(struct member *member)
{
	struct latt_event event = fate_exit_event(LATT_UNKNOWN, NULL);
	member->tracked = false;
	member_on_exit(member, &event);
}

static void take_fork(struct family *family, struct member *parent, const struct watch_task *fork)
{
	struct member *child = family_find(family, fork->id);
	// It was listed, and told of, just before the kernel made this record.
	if (child && !child->born_ns && child->due == DUE_REPLAY) {
		child->born_ns = fork->record.time_ns;
		member_adopt(child, NULL, NULL);
		return;
	}
	if (child)
		end_predecessor(child);
	member_take_record(parent, &fork->record);
	child = family_add(family, fork->id, NULL);
	if (child)
		member_adopt(child, parent, fork);
}

void family_take_record(struct family *family, const struct watch_record *record)
{
	struct member *member = family_find(family, record->pid);
	if (!member)
		return;
	if (record->kind == WATCH_FORK && family->context->follows_children)
		take_fork(family, member, (const struct watch_task *)record);
	else
		member_take_record(member, record);
	take_new_children(family, member);
}

static void recover_member(struct member *member, const struct watch_state *state)
{
	if (state->exit_dropped) {
		struct latt_event event =
			member_exit_event(member, LATT_UNKNOWN, state->exit_status);
		member_on_exit(member, &event);
	} else if (state->exec_dropped > member->execs) {
		char path[32];
		snprintf(path, sizeof(path), "/proc/%d/exe", member->pid);
		AUTO_FREE char *exe = file_read_link(AT_FDCWD, path);
		member->execs = state->exec_dropped;
		member_on_exec(member, LATT_UNKNOWN, exe);
	} else if (member->context->kernel.brokered && state->hushes != member->hushes) {
		member_on_hush(member);
	}
	// The kernel has counted what was missed, and threads may have come that we know nothing
	// of.
	member->newborn = member->counts_gaps = false;
	census_forget_roll(member);
	census_call_roll(member);
	member->needs_probes |= member->anchor && member->process &&
				!task_has_memory(member->process, member->anchor);
}

static struct member *add_unannounced(struct family *family, pid_t pid,
				      const struct watch_state *state)
{
	outbox_add(&family->context->outbox, state->parent,
		   &(struct latt_event){ LATT_EVENT_PROCESS_FORK, true, .time_ns = state->born_ns,
					 .process_fork.child = pid });
	struct member *member = family_add(family, pid, NULL);
	if (member) {
		member->born_ns = state->born_ns;
		member->execs = state->exec_dropped;
		member_adopt(member, NULL, NULL);
		member_want_picture(member, DUE_REPLAY);
	}
	return member;
}

static void recover_process(struct family *family, pid_t pid)
{
	const struct kernel *kernel = &family->context->kernel;
	struct watch_state state;
	if (!kernel_read_state(kernel, pid, &state))
		return;
	struct member *member = family_find(family, pid);
	if (member && state.birth_dropped && member->born_ns != state.born_ns) {
		end_predecessor(member);
		member = NULL;
	}
	if (!member && state.birth_dropped && state.exit_dropped)
		kernel_remove_process(kernel, pid);
	else if (!member && state.birth_dropped)
		member = add_unannounced(family, pid, &state);
	if (member)
		recover_member(member, &state);
}

void family_recover(struct family *family)
{
	const struct kernel *kernel = &family->context->kernel;
	struct watch_control *control = kernel->control;
	if (!__atomic_load_n(&control->overflowed, __ATOMIC_SEQ_CST))
		return;
	// In this order: the first pass that is sent again describes every library, and whatever
	// was dropped is in the states by the time that we read them.
	FOR_EACH (member, family->members, family->count)
		if ((*member)->tracked)
			member_want_picture(*member, DUE_RESYNC);
	__atomic_store_n(&control->overflowed, 0, __ATOMIC_SEQ_CST);
	uint64_t lost = __atomic_load_n(&control->lost, __ATOMIC_SEQ_CST);
	if (lost != family->lost_told)
		tell_loss(family, lost - family->lost_told);
	family->lost_told = lost;
	size_t count;
	AUTO_FREE pid_t *pids = kernel_list_processes(kernel, &count);
	FOR_EACH (pid, pids, count)
		recover_process(family, *pid);
}

void family_leave_kernel(struct family *family)
{
	FOR_EACH (each, family->members, family->count) {
		struct member *member = *each;
		member_untrack(member);
		member->needs_probes = true;
		member_want_picture(member, DUE_RESYNC);
	}
}

void family_attend(struct family *family, bool periodic)
{
	// Children join the end of the list as we go.
	for (size_t i = 0; i < family->count; i++) {
		struct member *member = family->members[i];
		if (!member->gone)
			attend(member, periodic);
		take_new_children(family, member);
	}
	size_t kept = 0;
	FOR_EACH (member, family->members, family->count) {
		if ((*member)->gone)
			member_destroy(*member);
		else
			family->members[kept++] = *member;
	}
	family->count = kept;
}
