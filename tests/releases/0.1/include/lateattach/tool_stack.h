/** @file
 * Taking the calling thread's stack. Include <lateattach/tool.h>.
 */
#ifndef LATEATTACH_TOOL_STACK_H
#define LATEATTACH_TOOL_STACK_H

#include <lateattach/tool.h>

/**
 * Stores up to `capacity` frames, innermost first, and returns how many. Each is an address within
 * the instruction that is under way, so it can be looked up as it is. Frames in tools and in
 * lateattach are left out. `context` is NULL to start here, or a signal handler's third argument.
 *
 * `truncated_ret`, which may be NULL, says whether it ended before the outermost frame: for lack of
 * room, in code with no unwind tables, or where they or the stack made no sense.
 *
 * Async-signal-safe, and safe inside an allocator or the loader. It needs no frame pointers, takes
 * no lock, and checks each address before it reads it.
 */
static inline int latt_backtrace(struct latt_tool *tool, const void *context, uint64_t *frames,
				 size_t capacity, bool *truncated_ret)
{
	return LATT_TOOL_CALL(tool, backtrace, context, frames, capacity, truncated_ret);
}

#endif
