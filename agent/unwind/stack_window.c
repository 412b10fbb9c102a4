#include "agent/unwind/stack_window.h"

#include <sys/auxv.h>

#include "agent/agent.h"
#include "agent/base/readable.h"
#include "agent/base/thread_state.h"
#include "unwinding.h"

#define MAX_STACK_IN_USE ((uint64_t)256 << 20)
#define MAX_FOREIGN_FRAME ((uint64_t)4 << 20)

static uint64_t main_stack_top;

void stack_window_init(void)
{
	main_stack_top = getauxval(AT_RANDOM); // The kernel puts those bytes above the first frame.
}

// Returns the first page that cannot be read, or one at or above `end`.
static uint64_t readable_up_to(uint64_t page, uint64_t end)
{
	while (page < end && page_is_readable(page))
		page += CPU_PAGE_SIZE;
	return page;
}

// glibc puts a thread's descriptor at the top of its stack, and a guard below.
static void explore(struct own_stack *stack, int32_t tid, uint64_t page)
{
	if (!stack->window.high) {
		uint64_t top = tid == agent->pid ? main_stack_top : cpu_pthread_self();
		stack->window.low = ALIGN_DOWN(top, CPU_PAGE_SIZE);
		stack->floor = top > MAX_STACK_IN_USE ? top - MAX_STACK_IN_USE : 0;
		atomic_signal_fence(memory_order_seq_cst);
		stack->window.high = top ? stack->window.low + CPU_PAGE_SIZE : 0;
	}
	uint64_t low = stack->window.low;
	if (page < stack->floor || page >= low)
		return;
	uint64_t hole = readable_up_to(page, low);
	if (hole < low)
		stack->floor = hole;
	else
		stack->window.low = page;
}

struct stack_window stack_window_open(uint64_t sp)
{
	uint64_t page = ALIGN_DOWN(sp, CPU_PAGE_SIZE);
	struct thread_state *state = thread_state_get();
	if (!state)
		return (struct stack_window){ page, page };
	struct own_stack *stack = &state->stack;
	if (sp < stack->window.low || !stack->window.high)
		explore(stack, state->tid, page);
	bool is_own = sp >= stack->window.low && sp < stack->window.high;
	return (struct stack_window){ page, is_own ? stack->window.high : page,
				      stack->frame_sizes };
}

bool stack_window_grow(struct stack_window *window, uint64_t address)
{
	// An interrupted epilogue may have left a saved register just below the stack pointer.
	if (address < window->low && window->low - address <= RED_ZONE_SIZE &&
	    page_is_readable(address))
		window->low -= CPU_PAGE_SIZE;
	if (address >= window->high && address - window->high < MAX_FOREIGN_FRAME)
		window->high = readable_up_to(window->high, address + 1);
	return address >= window->low && address < window->high;
}
