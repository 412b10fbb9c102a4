// A pass over the link map, made while the loader holds its lock and says that all is consistent.
//
// It sends every library's address, and describes those at the end of a list that has grown. So the
// kernel remembers only the lists' lengths, and the engine finds the difference.
#pragma once

#include "bpf/guard.h"
#include "bpf/list.h"

// <link.h>, and a namespace's slot in _rtld_global.
#define R_DEBUG_MAP 8
#define R_DEBUG_STATE 24
#define R_DEBUG_SIZE 40
#define SLOT_COUNT 8

struct pass {
	struct subject subject;
	uint64_t slots, stride; // Each slot begins with the address of its first library.
	uint64_t new_epoch;
	long position; // Or LIST_*.
};

struct debug_chain {
	uint64_t r_debug, slots, stride, namespaces;
	uint64_t linked; // Before glibc 2.35 each slot ends in its own r_debug instead.
	uint64_t changing;
};

static long check_state(uint32_t id, struct debug_chain *chain)
{
	chain->changing = (uint32_t)user_word(chain->r_debug + R_DEBUG_STATE);
	if (chain->linked)
		chain->r_debug = user_word(chain->r_debug + R_DEBUG_SIZE);
	else if (id + 1 < chain->namespaces)
		chain->r_debug = chain->slots + (id + 2) * chain->stride - R_DEBUG_SIZE;
	else
		return 1;
	return chain->changing || !chain->r_debug;
}

// As link_map_is_changing().
CHECKED_ALONE int is_changing(uint64_t r_debug, uint64_t slots, uint64_t stride,
			      uint32_t namespaces)
{
	struct debug_chain chain = { r_debug, slots, stride, namespaces,
				     (uint32_t)user_word(r_debug) >= 2 };
	bpf_loop(GLIBC_NAMESPACES, check_state, &chain, 0);
	return chain.changing != 0;
}

static long send_namespace(uint32_t id, struct pass *pass)
{
	const struct subject *subject = &pass->subject;
	uint32_t known = pass->new_epoch ? 0 : subject->state->counts[id & (GLIBC_NAMESPACES - 1)];
	pass->position = send_list(subject->pid, subject->time_ns, known * GLIBC_NAMESPACES + id,
				   user_word(pass->slots + id * pass->stride), pass->position);
	return pass->position < 0;
}

// glibc counts each list itself, so we know how much has changed even if none of it was sent.
static long note_length(uint32_t id, struct pass *pass)
{
	uint32_t *known = &pass->subject.state->counts[id & (GLIBC_NAMESPACES - 1)];
	uint32_t length = *known + 1;
	if (pass->stride)
		length = (uint32_t)user_word(pass->slots + id * pass->stride + SLOT_COUNT);
	else if (pass->position >= 0)
		length = (uint32_t)pass->position;
	if (pass->position == LIST_DROPPED)
		count_loss(&pass->subject, length > *known ? length - *known : *known - length);
	*known = length;
	return 0;
}

INLINE void end_pass(struct pass *pass, uint64_t r_brk, uint64_t epoch)
{
	const struct subject *subject = &pass->subject;
	struct watch_pass_end *end = begin_record(subject, WATCH_PASS_END, sizeof(*end));
	if (!end) {
		pass->position = LIST_DROPPED;
		return;
	}
	struct task_struct *task = current_task();
	int64_t load_count = subject->layout->load_count;
	end->epoch = subject->state->epoch = epoch;
	end->load_count = load_count ? user_word(r_brk + load_count) : 0;
	end->pthread = BPF_CORE_READ(task, THREAD_POINTER_FIELD);
	end->passes = ++subject->state->passes;
	end->whole = pass->position >= 0;
	end->new_epoch = pass->new_epoch;
	send_record(subject, end);
}

CHECKED_ALONE int send_pass(int32_t pid, int64_t time_ns, uint64_t r_brk, uint32_t namespaces)
{
	struct pass pass = { 0 };
	if (!look_up_subject(pid, time_ns, &pass.subject))
		return 0;
	const struct watch_layout *layout = pass.subject.layout;
	uint64_t epoch = layout->epoch;
	pass.stride = layout->namespace_stride;
	pass.slots = r_brk + (pass.stride ? layout->rtld_global : layout->r_debug + R_DEBUG_MAP);
	pass.new_epoch = pass.subject.state->epoch != epoch;
	// Only the loader that the layout is for runs into our probes.
	pass.subject.state->stale_epoch = 0;
	bpf_loop(namespaces, send_namespace, &pass, 0);
	if (pass.position != LIST_DROPPED)
		end_pass(&pass, r_brk, epoch);
	bpf_loop(namespaces, note_length, &pass, 0);
	return 0;
}

INLINE void on_r_brk(uint64_t r_brk)
{
	struct subject subject;
	if (!find_subject(&subject) || !subject.layout->r_debug || !may_tell(&subject))
		return;
	uint64_t slots = r_brk + subject.layout->rtld_global;
	uint64_t stride = subject.layout->namespace_stride;
	// The number of namespaces follows the slots.
	uint64_t namespaces = stride ? user_word(slots + GLIBC_NAMESPACES * stride) : 1;
	if (namespaces - 1 < GLIBC_NAMESPACES &&
	    !is_changing(r_brk + subject.layout->r_debug, slots, stride, namespaces))
		send_pass(subject.pid, subject.time_ns, r_brk, namespaces);
}
