#include "agent/wrap/open_calls.h"

#include <signal.h>

#include "agent/agent.h"
#include "agent/wrap/call_hooks.h"
#include "libattach/core/sys.h"
#include "proto/hash.h"

#define MAX_PROBES 64

void *_Atomic return_addresses[ARCH_RETURN_COUNT];

static size_t index_of(const void *stub)
{
	return ((uintptr_t)stub - (uintptr_t)arch_returns) / ARCH_RETURN_SIZE;
}

void *open_calls_real_address(void *address)
{
	return index_of(address) < ARCH_RETURN_COUNT ? return_addresses[index_of(address)]
						     : address;
}

static void *stub_for(void *address)
{
	if (index_of(address) < ARCH_RETURN_COUNT)
		return address;
	uint64_t hash = hash_word(0, (uint64_t)address);
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		size_t index = (hash + probe) % ARCH_RETURN_COUNT;
		void *found = return_addresses[index];
		if (found == address ||
		    (!found &&
		     (atomic_compare_exchange_strong(&return_addresses[index], &found, address) ||
		      found == address)))
			return arch_returns + index * ARCH_RETURN_SIZE + ARCH_RETURN_ENTRY;
	}
	return NULL;
}

// Whether a place on the stack is dead, given that we are now at `here`, which is not below it.
// From a signal stack, which may lie anywhere, one cannot tell for places outside it.
static bool is_dead(const void *place)
{
	stack_t stack = { 0 };
	SYS(sigaltstack, NULL, &stack);
	return !(stack.ss_flags & SS_ONSTACK) ||
	       (uintptr_t)place - (uintptr_t)stack.ss_sp < stack.ss_size;
}

bool open_calls_begin(struct thread_state *state, struct call_frame *frame)
{
	// A signal handler may have left our handler by longjmp.
	void *busy_at = state->busy_at;
	if (busy_at && ((void *)frame < busy_at || !is_dead(busy_at)))
		return false;
	atomic_store_explicit(&state->busy_at, frame, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

void open_calls_end(struct thread_state *state)
{
	atomic_store_explicit(&state->tool, NULL, memory_order_release);
	atomic_store_explicit(&state->busy_at, NULL, memory_order_release);
}

static void close_newest(struct thread_state *state, const struct call_frame *returning)
{
	struct open_call *open = &state->calls[--state->depth];
	open->call.returned = returning;
	open->call.result = returning ? returning->result : 0;
	call_hooks_leave(state, open);
}

struct open_call *open_calls_prepare(struct thread_state *state, struct call_frame *frame)
{
	// A slot that holds a stub is shared: by a chain's links, or through a tail call.
	void **slot = &frame->return_address;
	void **oldest_dead = index_of(*slot) < ARCH_RETURN_COUNT ? slot - 1 : slot;
	while (state->depth && state->calls[state->depth - 1].return_slot <= oldest_dead &&
	       is_dead(state->calls[state->depth - 1].return_slot))
		close_newest(state, NULL);
	return state->depth < MAX_OPEN_CALLS ? &state->calls[state->depth] : NULL;
}

bool open_calls_push(struct thread_state *state, struct call_frame *frame)
{
	void *stub = stub_for(frame->return_address);
	if (!stub)
		return false;
	state->calls[state->depth++].return_slot = &frame->return_address;
	frame->return_address = stub;
	return true;
}

void on_call_return(struct call_frame *frame)
{
	struct thread_state *state = thread_state_peek();
	if (!state || !open_calls_begin(state, frame))
		return;
	void **slot = &frame->return_address;
	size_t depth = state->depth;
	while (depth && state->calls[depth - 1].return_slot != slot)
		depth--;
	while (depth && state->depth > depth)
		close_newest(state, NULL);
	while (depth && state->depth && state->calls[state->depth - 1].return_slot == slot &&
	       state->calls[state->depth - 1].call.caller == frame->return_address)
		close_newest(state, frame);
	open_calls_end(state);
}

void open_calls_abandon(void)
{
	struct thread_state *state = thread_state_peek();
	if (!state)
		return;
	state->busy_at = __builtin_frame_address(0);
	while (state->depth)
		close_newest(state, NULL);
	open_calls_end(state);
}
