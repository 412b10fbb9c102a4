#include "agent/base/thread_state.h"

#include <string.h>
#include <sys/mman.h>

#include "libattach/core/sys.h"
#include "proto/macros.h"

#define RECLAIM_TRIES 3

struct thread_state *_Atomic thread_state_chunks[MAX_THREAD_STATES / THREAD_STATES_PER_CHUNK];
static _Atomic uint32_t state_count, reclaim_turn;

static bool has_gone(int32_t tid)
{
	return tid && !agent_has_thread(tid);
}

static bool take(uint64_t index, int32_t owner, int32_t tid)
{
	struct thread_state *state = thread_state_at(index);
	if (!state || !atomic_compare_exchange_strong(&state->tid, &owner, tid))
		return false;
	state->pthread = cpu_pthread_self();
	state->busy_at = NULL;
	state->tool = NULL;
	state->ours = false;
	state->depth = 0;
	state->spans.count = 0;
	state->stack = (struct own_stack){ 0 };
	memset(&state->gpu, 0, offsetof(struct gpu_thread, calls));
	memset(state->instances, 0, sizeof(state->instances));
	*thread_state_word() = THREAD_STATE_MARK + index;
	return true;
}

static bool reclaim(uint64_t index, int32_t tid)
{
	const struct thread_state *state = thread_state_at(index);
	int32_t owner = state ? state->tid : 0;
	return has_gone(owner) && take(index, owner, tid);
}

static bool take_fresh(int32_t tid)
{
	if (state_count >= MAX_THREAD_STATES)
		return false;
	uint32_t index = state_count++;
	if (index < MAX_THREAD_STATES && !thread_state_at(index)) {
		size_t size = THREAD_STATES_PER_CHUNK * sizeof(struct thread_state);
		struct thread_state *none = NULL,
				    *chunk = sys_map(NULL, size, PROT_READ | PROT_WRITE,
						     MAP_PRIVATE | MAP_ANONYMOUS, -1);
		if (chunk &&
		    !atomic_compare_exchange_strong(
			    &thread_state_chunks[index / THREAD_STATES_PER_CHUNK], &none, chunk))
			SYS(munmap, chunk, size);
	}
	return take(index, 0, tid);
}

struct thread_state *thread_state_adopt(int32_t tid)
{
	uint64_t word = *thread_state_word();
	if (tid <= 0 || (word && word - THREAD_STATE_MARK > MAX_THREAD_STATES))
		return NULL; // The word is somebody else's.
	// A handler that interrupted us would take a state too, and we would drop it.
	uint64_t mask = sys_set_signal_mask(UINT64_MAX);
	bool taken = *thread_state_word() != word || reclaim(word - THREAD_STATE_MARK, tid);
	for (uint32_t i = 0, count = state_count; i < LESSER(count, RECLAIM_TRIES) && !taken; i++)
		taken = reclaim(reclaim_turn++ % count, tid);
	taken = taken || take_fresh(tid);
	sys_set_signal_mask(mask);
	return taken ? thread_state_peek() : NULL;
}

void thread_state_disown(void)
{
	struct thread_state *state = thread_state_peek();
	if (state && state->tid == sys_gettid())
		take(*thread_state_word() - THREAD_STATE_MARK, state->tid, state->tid);
}

void thread_state_set_ours(bool ours)
{
	struct thread_state *state = ours ? thread_state_get() : thread_state_peek();
	if (state)
		state->ours = ours;
}

void *thread_state_data(struct latt_tool *handle)
{
	const struct tool *tool = tool_of_handle(handle);
	struct thread_state *state = tool ? thread_state_get() : NULL;
	if (!state)
		return NULL;
	size_t place = (size_t)(tool - agent->tools);
	uint32_t instance = agent->published.tools[place].instance;
	if (state->instances[place] != instance) {
		memset(state->data[place], 0, LATT_THREAD_DATA_SIZE);
		state->instances[place] = instance;
	}
	return state->data[place];
}

int64_t thread_state_now_ns(void)
{
	struct thread_state *state = thread_state_peek();
	return state && state->busy_at ? quick_clock_read(&state->clock) : sys_now_ns();
}

bool thread_states_use(const struct tool *tool)
{
	for (uint32_t i = 0, count = LESSER(state_count, MAX_THREAD_STATES); i < count; i++) {
		const struct thread_state *state = thread_state_at(i);
		if (state && state->tool == tool && !has_gone(state->tid))
			return true;
	}
	return false;
}
