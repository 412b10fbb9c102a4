// The slot patcher's thunks. They are assembled ahead, so wrapping needs no writable code.

	.text
	.globl arch_thunks
	.hidden arch_thunks
	.hidden thunk_targets
	.type arch_thunks, @function
	.balign 16
arch_thunks:
	.cfi_startproc
	.set index, 0
	.rept 256 // ARCH_THUNK_COUNT
	endbr64
	jmp *thunk_targets + 8 * index(%rip)
	.balign 16 // ARCH_THUNK_SIZE
	.set index, index + 1
	.endr
	.cfi_endproc
	.size arch_thunks, . - arch_thunks

	.section .note.GNU-stack, "", @progbits
