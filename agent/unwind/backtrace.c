#include "agent/unwind/backtrace.h"

#include "agent/base/thread_state.h"
#include "agent/tools/tools.h"
#include "agent/unwind/rules.h"
#include "agent/unwind/stack_window.h"
#include "agent/wrap/open_calls.h"
#include "arch/agent.h"
#include "libattach/core/reader.h"
#include "unwinding.h"

#define WORD sizeof(uint64_t)
#define MAX_HIDDEN_FRAMES 1024

// Its `pc` is within the instruction that is under way: for a call, one before the return address.
struct walk {
	struct registers at;
	struct stack_window window;
};

static inline bool load(struct stack_window *window, uint64_t address, uint64_t *ret)
{
	if (__builtin_expect(address % WORD, 0))
		return false;
	if (__builtin_expect(address < window->low || address >= window->high, 0)) {
		// A copy, so that the window itself stays in registers.
		struct stack_window grown = *window;
		if (!stack_window_grow(&grown, address))
			return false;
		*window = grown;
	}
	*ret = *(const uint64_t *)address;
	return true;
}

static inline bool return_to(struct walk *walk, uint64_t top, uint64_t fp_slot)
{
	struct registers *at = &walk->at;
	if (top <= at->sp || !load(&walk->window, top - RETURN_ADDRESS_BELOW_TOP, &at->pc) ||
	    (fp_slot != top && !load(&walk->window, fp_slot, &at->fp)))
		return false;
	at->sp = top;
	at->pc--;
	return true;
}

static inline bool leave_signal_frame(struct walk *walk, uint64_t context)
{
	struct registers *at = &walk->at;
	if (!load(&walk->window, context + CONTEXT_PC, &at->pc) ||
	    !load(&walk->window, context + CONTEXT_SP, &at->sp) ||
	    !load(&walk->window, context + CONTEXT_FP, &at->fp))
		return false;
	walk->window = stack_window_open(at->sp);
	return true;
}

static inline bool step(struct walk *walk, struct rule rule)
{
	struct registers *at = &walk->at;
	uint64_t offset = (uint64_t)rule.offset * WORD, top;
	if (__builtin_expect(rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP, 1)) {
		top = (rule.kind == RULE_FROM_SP ? at->sp : at->fp) + offset;
		return return_to(walk, top, top - rule.fp_below_top * WORD);
	}
	switch (rule.kind) {
	case RULE_AT_FP:
		return load(&walk->window, at->fp + offset, &top) && return_to(walk, top, at->fp);
	case RULE_SIGNAL:
		return leave_signal_frame(walk, at->sp + offset);
	case RULE_RETURN_STUB:
		at->sp += at->pc % ARCH_RETURN_SIZE >= RETURN_STUB_PUSHED ? WORD : 0;
		at->pc = (uint64_t)open_calls_real_address((void *)at->pc) - 1;
		return true;
	default:
		return false;
	}
}

static inline bool allows_plain_frames(const struct stack_window *window, uint64_t sp)
{
	return window->frame_sizes && sp % WORD == 0 && sp >= window->low && sp < window->high;
}

// From a return address to its rule, and from that to the next return address, are two loads in a
// row. But most frames are as large as the one that last lay at the same place. Going by that, and
// only checking it against the rule, lets the CPU work on several frames at once.
static inline int64_t foresee_size(uint16_t *sizes, const uint64_t *sp, struct rule rule)
{
	uint16_t *last = &sizes[(uint64_t)sp / (2 * WORD) % STACK_FRAME_SIZES];
	int64_t size = __atomic_load_n(last, __ATOMIC_RELAXED), checked = size;
	__asm__("" : "+r"(size)); // Or the compiler would use the rule's, knowing them to be equal.
	if (__builtin_expect(checked != rule.offset, 0)) {
		*last = (uint16_t)rule.offset;
		size = rule.offset;
	}
	return size;
}

// Most frames are found from the stack pointer and lie within the window, which needs fewer checks.
__attribute__((noinline)) static size_t take_plain_frames(struct registers *at,
							  const struct stack_window *window,
							  uint64_t *frames, size_t room)
{
	uint16_t *sizes = window->frame_sizes;
	uint64_t high = window->high, pc = at->pc, *frame = frames;
	const uint64_t *sp = (const uint64_t *)at->sp, *saved_fp = &at->fp;
	for (; frame < frames + room; frame++) {
		uint64_t entry = atomic_load_explicit(rule_set_of(pc), memory_order_relaxed);
		struct rule rule = (union rule_bits){ .bits = (uint32_t)entry }.rule;
		const uint64_t *top = sp + foresee_size(sizes, sp, rule);
		const uint64_t *fp_slot = top - rule.fp_below_top;
		if (!rule_entry_is_plain_for(entry, pc) || fp_slot <= sp || (uint64_t)top > high)
			break;
		*frame = pc;
		saved_fp = fp_slot != top ? fp_slot : saved_fp;
		pc = *(top - RETURN_ADDRESS_BELOW_TOP / WORD) - 1;
		sp = top;
	}
	*at = (struct registers){ pc, (uint64_t)sp, *saved_fp };
	return (size_t)(frame - frames);
}

int backtrace_take(struct latt_tool *handle, const void *context, uint64_t *frames, size_t capacity,
		   bool *truncated_ret)
{
	if (handle && !tool_of_handle(handle))
		return -ESHUTDOWN;
	const struct thread_state *state = thread_state_peek();
	if (state && state->ours && !context) {
		if (truncated_ret)
			*truncated_ret = false;
		return 0;
	}
	struct walk walk = { registers_of_caller(__builtin_frame_address(0)) };
	walk.at.pc--;
	if (context)
		walk.at = (struct registers){ word_at(context, CONTEXT_PC),
					      word_at(context, CONTEXT_SP),
					      word_at(context, CONTEXT_FP) };
	walk.window = stack_window_open(walk.at.sp);
	size_t count = 0, hidden = 0;
	struct rule rule;
	do {
		rule = rules_find(walk.at.pc);
		if (rule.kind == RULE_FROM_SP && !rule.ours &&
		    allows_plain_frames(&walk.window, walk.at.sp)) {
			count += take_plain_frames(&walk.at, &walk.window, frames + count,
						   capacity - count);
			rule = rules_find(walk.at.pc);
		}
		if (rule.ours ? ++hidden > MAX_HIDDEN_FRAMES : count == capacity) {
			rule.kind = RULE_NONE;
			break;
		}
		if (!rule.ours)
			frames[count++] = walk.at.pc;
	} while (step(&walk, rule));
	if (truncated_ret)
		*truncated_ret = rule.kind != RULE_OUTERMOST;
	return (int)count;
}
