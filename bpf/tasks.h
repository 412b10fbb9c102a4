// Threads, children, exec and exit. Each of these runs on a thread of the process.
#pragma once

#include "bpf/guard.h"

// Returns NULL, having counted the loss, if the record is dropped.
INLINE struct watch_task *begin_task(const struct subject *subject, enum watch_kind kind,
				     int32_t id)
{
	struct watch_task *task = begin_record(subject, kind, sizeof(*task));
	if (task)
		*task = (struct watch_task){ task->record, id };
	else
		count_loss(subject, 1);
	return task;
}

// A thread that is made with no TLS of its own has its parent's thread pointer.
INLINE void on_new_thread(const struct subject *subject, struct task_struct *child)
{
	struct task_struct *parent = current_task();
	uint64_t pointer = BPF_CORE_READ(child, THREAD_POINTER_FIELD);
	bool is_pthread = pointer != BPF_CORE_READ(parent, THREAD_POINTER_FIELD) &&
			  user_word(pointer + PTHREAD_SELF_OFFSET) == pointer;
	const struct watch_layout *layout = subject->layout;
	uint64_t offset =
		subject->state->stale_epoch == layout->epoch ? 0 : layout->pthread_start_routine;
	struct watch_task *task =
		begin_task(subject, WATCH_THREAD_START, id_of(subject->settings, child));
	if (!task)
		return;
	if (is_pthread) {
		task->pthread = pointer;
		task->start_routine = offset ? user_word(pointer + offset) : 0;
	}
	send_record(subject, task);
}

// The child does not run until we return, so it is watched from its first instruction. Its state
// comes before the record, which the engine may read at once.
INLINE void on_new_process(const struct subject *subject, struct task_struct *child)
{
	int32_t pid = id_of(subject->settings, child);
	struct watch_state state = { .born_ns = subject->time_ns,
				     .stale_epoch = subject->state->stale_epoch,
				     .parent = subject->pid };
	bool followed = subject->settings->follows_children &&
			bpf_map_update_elem(&layouts, &pid, subject->layout, BPF_ANY) == 0 &&
			bpf_map_update_elem(&states, &pid, &state, BPF_ANY) == 0;
	if (GUARDED && followed)
		pass_on_grant(subject->pid, pid, subject->time_ns);
	struct watch_task *task = begin_task(subject, WATCH_FORK, pid);
	if (task) {
		task->pthread = BPF_CORE_READ(child, THREAD_POINTER_FIELD);
		send_record(subject, task);
	} else if (followed) {
		state.birth_dropped = 1;
		bpf_map_update_elem(&states, &pid, &state, BPF_EXIST);
		count_loss(subject, 0);
	}
}

// A process that was added too late in its exit leaves a state behind. That must not pass to the
// next one with its number.
CHECKED_ALONE int retire_number(uint64_t child)
{
	const struct watch_settings *shared = find_settings();
	struct subject stale;
	if (!shared || !look_up_subject(id_of(shared, (struct task_struct *)child), 0, &stale))
		return 0;
	stale.state->exit_status = WATCH_NO_STATUS;
	stale.state->exit_dropped = 1;
	count_loss(&stale, 0);
	return 0;
}

// The credentials are the new program's already, but its name is what the old one asked for.
INLINE void on_exec(const struct subject *subject, struct linux_binprm *program)
{
	struct watch_state *state = subject->state;
	bool named = !GUARDED || find_grant(subject);
	__sync_fetch_and_add(&state->hushes, 1);
	__builtin_memset(state->counts, 0, sizeof(state->counts));
	state->epoch = state->stale_epoch = subject->layout->epoch;
	state->execs++;
	struct watch_exec *exec = begin_record(subject, WATCH_EXEC, sizeof(*exec));
	if (!exec) {
		state->exec_dropped = state->execs;
		count_loss(subject, 1);
		return;
	}
	exec->execs = state->execs;
	exec->path[0] = '\0';
	if (named)
		bpf_probe_read_kernel_str(exec->path, sizeof(exec->path),
					  BPF_CORE_READ(program, interp));
	send_record(subject, exec);
}

// The last two threads can both find that none is left. The one that removes the state reports it.
INLINE void on_process_exit(const struct subject *subject, int32_t status)
{
	int32_t pid = subject->pid;
	struct watch_exit *exit = begin_record(subject, WATCH_EXIT, sizeof(*exit));
	if (!exit) {
		subject->state->exit_status = status;
		subject->state->exit_dropped = 1;
		count_loss(subject, 1);
		return;
	}
	exit->status = status;
	bpf_map_delete_elem(&grants, &pid);
	bpf_map_delete_elem(&layouts, &pid);
	if (bpf_map_delete_elem(&states, &pid) == 0)
		send_record(subject, exit);
	else
		bpf_ringbuf_discard(exit, wakeup_flag(subject));
}

INLINE void on_thread_exit(const struct subject *subject, struct task_struct *thread)
{
	struct signal_struct *group = BPF_CORE_READ(thread, signal);
	bool together = BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT;
	bool last = BPF_CORE_READ(group, live.counter) == 0;
	bool told = may_tell(subject);
	struct watch_task *task =
		told ? begin_task(subject, WATCH_THREAD_EXIT, id_of(subject->settings, thread))
		     : NULL;
	if (task) {
		task->process_is_ending = together || last;
		send_record(subject, task);
	}
	if (!last)
		return;
	int32_t status =
		together ? BPF_CORE_READ(group, group_exit_code) : BPF_CORE_READ(thread, exit_code);
	on_process_exit(subject, told ? status : WATCH_NO_STATUS);
}
