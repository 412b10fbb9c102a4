// The part of a stack that is known to be readable. All of this is async-signal-safe.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STACK_FRAME_SIZES 1024

struct stack_window {
	uint64_t low, high;
	uint16_t *frame_sizes; // Those of struct own_stack, or NULL.
};

// What a thread has learnt of its own stack. All zeros at first.
struct own_stack {
	struct stack_window window;
	uint64_t floor;				 // Nothing below this is part of it.
	uint16_t frame_sizes[STACK_FRAME_SIZES]; // In words, by where they last lay. Only a hint.
};

// The window from `sp` up. On a signal stack or a coroutine's, which may be gone by the next call,
// it is empty at first.
struct stack_window stack_window_open(uint64_t sp);
// Grows it to hold the word at `address`, if every page on the way can be read.
bool stack_window_grow(struct stack_window *window, uint64_t address);

void stack_window_init(void);
