#include "agent/unwind/backtrace.h"

#include "agent/arch/arch.h"
#include "agent/tools/tools.h"
#include "agent/unwind/rules.h"
#include "agent/unwind/stack_window.h"
#include "agent/wrap/open_calls.h"
#include "libattach/core/reader.h"
#include "registers.h"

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
		struct stack_window grown =
			*window; // So that the window itself stays in registers.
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

// Most frames are found from the stack pointer and lie within the window, which needs fewer checks.
static inline size_t take_plain_frames(struct walk *walk, uint64_t *frames, size_t room)
{
	struct registers at = walk->at;
	size_t count = 0;
	if (at.sp % WORD || at.sp < walk->window.low || at.sp >= walk->window.high)
		return 0;
	for (; count < room; count++) {
		uint64_t entry = atomic_load_explicit(rule_set_of(at.pc), memory_order_relaxed);
		struct rule rule = (union rule_bits){ .bits = (uint32_t)entry }.rule;
		const uint64_t *top = (const uint64_t *)at.sp + rule.offset;
		if (!rule_entry_is_for(entry, at.pc) || rule.kind != RULE_FROM_SP || rule.ours ||
		    rule.offset <= (int)rule.fp_below_top || (uint64_t)top > walk->window.high)
			break;
		frames[count] = at.pc;
		at.fp = rule.fp_below_top ? *(top - rule.fp_below_top) : at.fp;
		at.pc = *(top - RETURN_ADDRESS_BELOW_TOP / WORD) - 1;
		at.sp = (uint64_t)top;
	}
	walk->at = at;
	return count;
}

int backtrace_take(struct latt_tool *handle, const void *context, uint64_t *frames, size_t capacity,
		   bool *truncated_ret)
{
	if (handle && !tool_of_handle(handle))
		return -ESHUTDOWN;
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
		count += take_plain_frames(&walk, frames + count, capacity - count);
		rule = rules_find(walk.at.pc);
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
