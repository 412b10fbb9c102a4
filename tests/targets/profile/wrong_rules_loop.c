// A hostile target that spends its time under functions whose unwind rules are wrong.
#include <unistd.h>

#include "hostile/hostile.h"

#define MISDESCRIBED(name, rules)             \
	void name(void (*function)(void));    \
	__asm__(".text\n" #name ":\n"         \
		".cfi_startproc\n" rules "\n" \
		"	push $0x1234\n"             \
		"	call *%rdi\n"               \
		"	pop %rax\n"                 \
		"	ret\n"                      \
		".cfi_endproc\n")

MISDESCRIBED(forgets_a_push, "");
MISDESCRIBED(points_far_away, ".cfi_def_cfa_offset 0x7ffffff0");
MISDESCRIBED(is_its_own_caller, ".cfi_def_cfa_offset 0");
// Its frame's address is an expression that jumps to itself.
MISDESCRIBED(computes_for_ever, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");

static void allocate(void)
{
	for (int i = 0; i < 1000; i++) {
		void *volatile block = malloc(100);
		free(block);
	}
}

void hostile_begin(void)
{
}

void hostile_step(void)
{
	forgets_a_push(allocate);
	points_far_away(allocate);
	is_its_own_caller(allocate);
	computes_for_ever(allocate);
	usleep(1); // Under those there is no safe point, so no tool could get in.
}
