// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The task iterator behind `stacks`: one thread's registers, with no stop.
#include "bpf/registers.h"
#include "bpf/credentials.h"

char licence[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct registers_guard);
} guard SEC(".maps");

// These two have begun so since Linux 5.8.
struct iteration {
	struct seq_file *output;
};

struct task_iteration {
	struct iteration *iteration;
	struct task_struct *task;
};

INLINE bool may_tell(struct task_struct *task, const struct registers_guard *rule)
{
	return !rule->is_on || (BPF_CORE_READ(task, mm) && is_as_granted(task, &rule->grant));
}

SEC("iter/task")
int latt_registers(const struct task_iteration *context)
{
	struct task_struct *task = context->task;
	const struct registers_guard *rule = bpf_map_lookup_elem(&guard, &(uint32_t){ 0 });
	if (!task || !rule || !may_tell(task, rule))
		return 0;
	struct saved_registers saved = { .on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) };
	if (bpf_probe_read_kernel(saved.words, SAVED_WORDS * sizeof(uint64_t),
				  (const void *)bpf_task_pt_regs(task)) == 0 &&
	    may_tell(task, rule))
		bpf_seq_write(context->iteration->output, &saved, sizeof(saved));
	return 0;
}
