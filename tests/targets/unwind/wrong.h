// Functions that call their argument, and whose unwind information is wrong.
#pragma once

#include <stdbool.h>

typedef void wrong_caller(void (*function)(void));

#define WRONG_CALLER(name, code)                                                         \
	wrong_caller name;                                                               \
	__asm__(".text; .type " #name ", @function; " #name ": .cfi_startproc;"          \
		"push %rbp; .cfi_def_cfa_offset 16;" code "; call *%rdi; pop %rbp; ret;" \
		".cfi_endproc; .size " #name ", . - " #name)

WRONG_CALLER(forgets_a_push, "xor %ebp, %ebp; .cfi_def_cfa_offset 8");
WRONG_CALLER(points_past_the_stack, ".cfi_def_cfa_offset 2000000");
WRONG_CALLER(stands_still, ".cfi_def_cfa_offset 0");
WRONG_CALLER(has_a_wild_frame_pointer, "movabs $0x7000000000, %rbp; .cfi_def_cfa_register %rbp");
WRONG_CALLER(has_a_null_frame_pointer, "xor %ebp, %ebp; .cfi_def_cfa_register %rbp");
WRONG_CALLER(loads_from_nowhere,
	     "mov $64, %ebp; .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0");
WRONG_CALLER(loops_in_an_expression, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");

WRONG_CALLER(restores_nothing, ".cfi_escape 0x0b");
WRONG_CALLER(poses_as_a_signal, ".cfi_signal_frame");

static wrong_caller *const wrong_callers[] = {
	forgets_a_push,		  points_past_the_stack,    stands_still,
	has_a_wild_frame_pointer, has_a_null_frame_pointer, loads_from_nowhere,
	loops_in_an_expression,	  restores_nothing,	    poses_as_a_signal,
};
#define WRONG_CALLER_COUNT (sizeof(wrong_callers) / sizeof(wrong_callers[0]))
