// The ways from glibc into the agent's hooks. See arch/agent.h.
#include <sys/syscall.h>

#include "macros.inc"

.macro hook_entry name, hook
	begin \name
	endbr64
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	sub $256, %rsp
	and $-16, %rsp
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps %xmm\n, 16 * \n(%rsp)
	.endr
	call \hook
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps 16 * \n(%rsp), %xmm\n
	.endr
	lea -72(%rbp), %rsp
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	pop %rbp
	.cfi_def_cfa %rsp, 8
	ret
	end \name
.endm

	hook_entry arch_loader_event_entry, on_loader_event
	hook_entry arch_thread_create_entry, on_thread_create
	hook_entry arch_thread_death_entry, on_thread_death

	begin arch_thread_start_entry
	endbr64
	push %rdi
	.cfi_adjust_cfa_offset 8
	call on_thread_start
	pop %rdi
	.cfi_adjust_cfa_offset -8
	jmp *%rax
	end arch_thread_start_entry

	// See arch/x86_64/engine/stub_entry.S. The thread may have been amid x87 code, or have
	// its own rounding and traps; the frame has those.
	begin arch_borrowed_thread_entry
	endbr64
	push $0x1f80
	.cfi_adjust_cfa_offset 8
	ldmxcsr (%rsp)
	fninit
	call on_borrowed_thread
	pop %rax
	.cfi_adjust_cfa_offset -8
	mov $SYS_getpid, %eax
	jmp *%r12
	end arch_borrowed_thread_entry

	begin arch_call_on_stack
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	and $-16, %rdx
	mov %rdx, %rsp
	call *%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
	end arch_call_on_stack
