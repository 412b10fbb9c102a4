// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counting and timing calls by uprobes.
//
// There is no return probe. One replaces the return address, which kills a program that throws
// through it, and on some kernels makes a system call that a seccomp filter has never heard of.
// The engine puts a plain probe where each call returns to instead.
#include "bpf/calls.h"
#include "bpf/basics.h"
#include "machine.h"

#define MAX_OPEN_CALLS 16384

char licence[] SEC("license") = "GPL";

struct frame {
	uint64_t thread, sp_after_return;
};

struct open_call {
	struct call_site site;
	uint64_t start_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CALLS_MAX_SITES);
	__type(key, struct call_site);
	__type(value, struct call_counts);
} sites SEC(".maps");

// The return addresses that have their probe. `function` is 0.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CALLS_MAX_SITES);
	__type(key, struct call_site);
	__type(value, uint64_t);
} armed SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_OPEN_CALLS);
	__type(key, struct frame);
	__type(value, struct open_call);
} open_calls SEC(".maps");

// Calls for whose site there was no room.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} dropped SEC(".maps");

SEC("uprobe")
int latt_enter(void *context)
{
	uint64_t cookie = bpf_get_attach_cookie(context);
	struct open_call open = { { cookie >> 32, (uint32_t)cookie } };
	open.site.return_address = CONTEXT_RETURN_ADDRESS(context);
	struct call_counts *counts = bpf_map_lookup_elem(&sites, &open.site);
	if (!counts) {
		bpf_map_update_elem(&sites, &open.site, &(struct call_counts){ 0 }, BPF_NOEXIST);
		counts = bpf_map_lookup_elem(&sites, &open.site);
	}
	uint64_t *count = counts ? &counts->calls : bpf_map_lookup_elem(&dropped, &(uint32_t){ 0 });
	if (count)
		__sync_fetch_and_add(count, 1);
	struct call_site place = { open.site.process, 0, open.site.return_address };
	if (!bpf_map_lookup_elem(&armed, &place))
		return 0;
	struct frame frame = { bpf_get_current_pid_tgid(), CONTEXT_SP_AFTER_RETURN(context) };
	open.start_ns = bpf_ktime_get_ns();
	bpf_map_update_elem(&open_calls, &frame, &open, BPF_ANY);
	return 0;
}

SEC("uprobe")
int latt_returned(void *context)
{
	uint64_t now_ns = bpf_ktime_get_ns();
	struct frame frame = { bpf_get_current_pid_tgid(), CONTEXT_SP(context) };
	const struct open_call *found = bpf_map_lookup_elem(&open_calls, &frame);
	if (!found)
		return 0;
	struct open_call open = *found;
	bpf_map_delete_elem(&open_calls, &frame);
	struct call_counts *counts = bpf_map_lookup_elem(&sites, &open.site);
	if (counts && open.site.return_address == CONTEXT_PC(context)) {
		__sync_fetch_and_add(&counts->time_ns, now_ns - open.start_ns);
		__sync_fetch_and_add(&counts->timed, 1);
	}
	return 0;
}
