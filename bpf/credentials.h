// Whether a thread is as it was when the broker checked its client's right to trace it.
#pragma once

#include "bpf/basics.h"

#define DUMPABLE_MASK 3
#define DUMPABLE_BY_OWNER 1

// 0 if it is unreadable. For fields whose type differs between kernels.
INLINE uint64_t kernel_word(const void *address)
{
	uint64_t word;
	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

INLINE bool is_dumpable(struct task_struct *task)
{
	struct task_struct___exec_state *newest = (void *)task;
	if (bpf_core_field_exists(newest->exec_state))
		return BPF_CORE_READ(newest, exec_state, dumpable) == DUMPABLE_BY_OWNER;
	struct mm_struct *memory = BPF_CORE_READ(task, mm);
	struct mm_struct___bitmap *newer = (void *)memory;
	uint64_t flags = bpf_core_field_exists(newer->flags) ? kernel_word(&newer->flags)
							     : kernel_word(&memory->flags);
	// An exiting thread may have let go of its memory, and then has none to show us.
	return !memory || (flags & DUMPABLE_MASK) == DUMPABLE_BY_OWNER;
}

INLINE bool is_as_granted(struct task_struct *task, const struct watch_grant *grant)
{
	const struct cred *cred = BPF_CORE_READ(task, cred);
	uint64_t difference = (BPF_CORE_READ(cred, uid.val) ^ grant->uids[0]) |
			      (BPF_CORE_READ(cred, euid.val) ^ grant->uids[1]) |
			      (BPF_CORE_READ(cred, suid.val) ^ grant->uids[2]) |
			      (BPF_CORE_READ(cred, gid.val) ^ grant->gids[0]) |
			      (BPF_CORE_READ(cred, egid.val) ^ grant->gids[1]) |
			      (BPF_CORE_READ(cred, sgid.val) ^ grant->gids[2]) |
			      (BPF_CORE_READ(cred, user_ns, ns.inum) ^ grant->user_namespace) |
			      (kernel_word(&cred->cap_permitted) ^ grant->capabilities);
	return !difference && (!grant->must_be_dumpable || is_dumpable(task));
}
