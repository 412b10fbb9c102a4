// The ways from a program's start and its exec into the agent. See arch/agent.h.
#include "macros.inc"

// Calls `hook` with the address of the first argument, and then jumps to what that returns.
.macro in_front name, hook
	begin \name
	endbr64
	.irp register, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, %rdi
	call \hook
	mov %rax, %r11
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	jmp *%r11
	end \name
.endm

	in_front arch_main_entry, on_main

	begin arch_execve_entry
	endbr64
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call on_execve
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	notrack jmp *exec_resume(%rip)
	end arch_execve_entry
