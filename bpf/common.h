// The maps, the ring, and finding out whether a task is one that we watch.
#pragma once

#include "bpf/basics.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct watch_settings);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct watch_control);
} control SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WATCH_MAX_PROCESSES);
	__type(key, int32_t);
	__type(value, struct watch_layout);
} layouts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WATCH_MAX_PROCESSES);
	__type(key, int32_t);
	__type(value, struct watch_state);
} states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, WATCH_RING_SIZE);
} ring SEC(".maps");

// The process that a program is running for.
struct subject {
	const struct watch_settings *settings;
	struct watch_control *control;
	struct watch_state *state;
	const struct watch_layout *layout;
	int64_t time_ns;
	int32_t pid;
};

INLINE struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

// 0 if the watcher's namespace cannot see the task.
CHECKED_ALONE int32_t id_in_namespace(uint32_t inode, uint64_t address)
{
	struct pid *pid = (struct pid *)address;
	unsigned int deepest = BPF_CORE_READ(pid, level);
	const struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
	for (unsigned int level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid number;
		bpf_probe_read_kernel(&number, sizeof(number), numbers + level);
		struct pid_namespace *namespace = number.ns;
		if (BPF_CORE_READ(namespace, ns.inum) == inode)
			return number.nr;
	}
	return 0;
}

INLINE int32_t id_of(const struct watch_settings *shared, struct task_struct *task)
{
	return id_in_namespace(shared->pid_namespace, (uint64_t)BPF_CORE_READ(task, thread_pid));
}

INLINE const struct watch_settings *find_settings(void)
{
	return bpf_map_lookup_elem(&settings, &(uint32_t){ 0 });
}

// Returns false if the process is not watched.
INLINE bool look_up_subject(int32_t pid, int64_t time_ns, struct subject *ret)
{
	ret->state = bpf_map_lookup_elem(&states, &pid);
	if (!ret->state || ret->state->exit_dropped)
		return false;
	ret->layout = bpf_map_lookup_elem(&layouts, &pid);
	if (!ret->layout)
		return false;
	ret->settings = find_settings();
	if (!ret->settings)
		return false;
	ret->control = bpf_map_lookup_elem(&control, &(uint32_t){ 0 });
	ret->pid = pid;
	ret->time_ns = time_ns;
	return ret->control != NULL;
}

// Likewise, for the current process.
INLINE bool find_subject(struct subject *ret)
{
	const struct watch_settings *shared = find_settings();
	struct task_struct *task = current_task();
	if (!shared || !look_up_subject(id_of(shared, BPF_CORE_READ(task, group_leader)), 0, ret))
		return false;
	ret->time_ns = (int64_t)bpf_ktime_get_ns();
	return true;
}

// The exchange also orders our record before our look at the flag.
INLINE uint64_t wakeup_flag(const struct subject *subject)
{
	return __sync_lock_test_and_set(&subject->control->reader_asleep, 0) ? BPF_RB_FORCE_WAKEUP
									     : BPF_RB_NO_WAKEUP;
}

// Returns NULL if the record is dropped; the caller counts what was lost with it.
INLINE void *begin_record(const struct subject *subject, enum watch_kind kind, size_t size)
{
	struct watch_record *record =
		subject->control->overflowed ? NULL : bpf_ringbuf_reserve(&ring, size, 0);
	if (!record) {
		subject->control->overflowed = 1;
		return NULL;
	}
	*record = (struct watch_record){ kind, subject->pid, subject->time_ns };
	return record;
}

INLINE void send_record(const struct subject *subject, void *record)
{
	bpf_ringbuf_submit(record, wakeup_flag(subject));
}

// Once a process's state says what was dropped. The flag is set again, since the engine may have
// cleared it and read the states in between.
INLINE void count_loss(const struct subject *subject, uint64_t count)
{
	__sync_fetch_and_add(&subject->control->lost, count);
	subject->control->overflowed = 1;
}
