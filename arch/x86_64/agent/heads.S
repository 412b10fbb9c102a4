// The heads of the slot patcher's chains. See arch/agent.h.
#include "arch/thunks.h"
#include "macros.inc"

	.hidden head_detours
	.hidden head_originals
	begin_table arch_heads, ARCH_HEAD_SIZE
	.set index, 0
	.rept ARCH_HEAD_COUNT
	endbr64
	mov head_detours + 8 * index(%rip), %r11
	test %r11, %r11
	cmovz head_originals + 8 * index(%rip), %r11
	jmp *%r11
	.balign ARCH_HEAD_SIZE, 0xcc
	.set index, index + 1
	.endr
	end arch_heads
