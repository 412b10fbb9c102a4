// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The kernel programs behind `watch`. The kernel lets only GPL-compatible programs read a process's
// memory, so this folder is also offered under that licence.
#include "bpf/loader.h"
#include "bpf/tasks.h"

char licence[] SEC("license") = "GPL";

// A uprobe sits on a call of r_brk, and its cookie is the distance from there to r_brk. The kernel
// wants a program of its own for each way of attaching.
SEC("uprobe")
int latt_multi(void *context)
{
	on_r_brk(CONTEXT_PC(context) + bpf_get_attach_cookie(context));
	return 0;
}

SEC("uprobe")
int latt_uprobe(void *context)
{
	on_r_brk(CONTEXT_PC(context) + bpf_get_attach_cookie(context));
	return 0;
}

SEC("perf_event")
int latt_breakpoint(void *context)
{
	on_r_brk(CONTEXT_PC(context));
	return 0;
}

// Unlike sched_process_fork, this also sees the threads that io_uring makes.
SEC("raw_tp/task_newtask")
int latt_new_task(const struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (struct task_struct *)context->args[0];
	bool is_thread = context->args[1] & CLONE_THREAD;
	if (!is_thread)
		retire_number((uint64_t)child);
	struct subject subject;
	if (!find_subject(&subject))
		return 0;
	if (!may_tell(&subject))
		__sync_fetch_and_add(&subject.state->quiet_births, 1);
	else if (is_thread)
		on_new_thread(&subject, child);
	else
		on_new_process(&subject, child);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int latt_exec(const struct bpf_raw_tracepoint_args *context)
{
	struct subject subject;
	if (find_subject(&subject))
		on_exec(&subject, (struct linux_binprm *)context->args[2]);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int latt_exit(const struct bpf_raw_tracepoint_args *context)
{
	struct subject subject;
	if (find_subject(&subject))
		on_thread_exit(&subject, (struct task_struct *)context->args[0]);
	return 0;
}
