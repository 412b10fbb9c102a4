// For a watcher that has no privilege: a process is told of only while it is as it was when the
// broker checked the watcher's right to trace it.
#pragma once

#include "bpf/common.h"
#include "bpf/credentials.h"

// The programs are built twice. Fitting the guard to the running kernel would make a privileged
// watcher, who needs none, start a quarter later.
#ifndef GUARDED
#define GUARDED 1
#endif

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WATCH_MAX_PROCESSES);
	__type(key, int32_t);
	__type(value, struct watch_grant);
} grants SEC(".maps");

// NULL unless the broker has checked since the process last went quiet.
INLINE const struct watch_grant *find_grant(const struct subject *subject)
{
	int32_t pid = subject->pid;
	const struct watch_grant *grant = bpf_map_lookup_elem(&grants, &pid);
	return grant && watch_grant_is_current(grant, subject->state) ? grant : NULL;
}

// For the current thread's process. If its credentials have changed, it goes quiet here.
CHECKED_ALONE int check_guard(int32_t pid, int64_t time_ns)
{
	struct subject subject;
	const struct watch_grant *grant =
		look_up_subject(pid, time_ns, &subject) ? find_grant(&subject) : NULL;
	if (!grant)
		return false;
	if (is_as_granted(current_task(), grant))
		return true;
	__sync_fetch_and_add(&subject.state->hushes, 1);
	struct watch_record *record = begin_record(&subject, WATCH_HUSH, sizeof(*record));
	if (record)
		send_record(&subject, record);
	else
		count_loss(&subject, 0);
	return false;
}

INLINE bool may_tell(const struct subject *subject)
{
	return !GUARDED || check_guard(subject->pid, subject->time_ns);
}

// The child of a traced process can be traced from its birth, so it needs no check of its own.
CHECKED_ALONE int pass_on_grant(int32_t parent, int32_t child, int64_t born_ns)
{
	const struct watch_grant *parents = bpf_map_lookup_elem(&grants, &parent);
	if (!parents)
		return 0;
	struct watch_grant grant = *parents;
	grant.born_ns = born_ns;
	grant.hushes = 0;
	return (int)bpf_map_update_elem(&grants, &child, &grant, BPF_ANY);
}
