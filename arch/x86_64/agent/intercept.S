// Running our C code in the midst of a call whose prototype we do not know.
#include "macros.inc"

#define ASK_THE_REGISTERS 2
#define ZMM_STATE 0x40

.macro save_vectors move, kind
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	\move %\kind\n, 64 * \n(%rsp)
	.endr
.endm

.macro load_vectors move, kind
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	\move 64 * \n(%rsp), %\kind\n
	.endr
.endm

// Builds a struct call_frame, and calls `function` with it and %r11. That returns the next %r11.
//
// Vector arguments are kept at their full width, but only if that is in use: upper halves that we
// had written would slow the program's SSE code.
.macro intercept function
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.irp register, r10, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.endr
	mov %rsp, %rdi
	mov %r11, %rsi
	sub $(8 * 64), %rsp
	and $-64, %rsp
	mov vector_query(%rip), %ecx
	test %ecx, %ecx
	js 1f
	cmp $ASK_THE_REGISTERS, %ecx
	je 6f
	xgetbv
	test $ZMM_STATE, %al
	jnz 4f
6:	vorps %ymm0, %ymm1, %ymm15
	.irp n, 2, 3, 4, 5, 6, 7
	vorps %ymm\n, %ymm15, %ymm15
	.endr
	vextractf128 $1, %ymm15, %xmm15
	vptest %xmm15, %xmm15
	jnz 3f
	vzeroupper
1:	save_vectors movaps, xmm
	call \function
	cmpl $0, vector_query(%rip)
	js 2f
	vzeroupper
2:	load_vectors movaps, xmm
	jmp 5f
3:	save_vectors vmovaps, ymm
	call \function
	load_vectors vmovaps, ymm
	jmp 5f
4:	save_vectors vmovaps, zmm
	call \function
	load_vectors vmovaps, zmm
5:	mov %rax, %r11
	lea -64(%rbp), %rsp
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10
	pop %\register
	.endr
	pop %rbp
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
.endm

	.hidden vector_query
	begin arch_intercept_call
	intercept on_closure
	jmp *%r11
	end arch_intercept_call

// It ends in a jump, since the CPU's stack of predicted returns has given up this entry already.
	begin arch_intercept_return
	intercept on_call_return
	pop %r11
	.cfi_def_cfa_offset 0
	.cfi_register %rip, %r11
	notrack jmp *%r11
	end arch_intercept_return

	begin arch_return
	endbr64
	ret
	end arch_return

	begin arch_call_from
	mov %rdi, %r10
	mov %rsi, %r11
	mov (%rdx), %rdi
	mov 8(%rdx), %rsi
	mov 16(%rdx), %rdx
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	sub $8, %rsp // The function expects the alignment of a call.
	lea 1f(%rip), %rax
	push %rax
	push %r10
	jmp *%r11
1:	leave
	.cfi_def_cfa %rsp, 8
	ret
	end arch_call_from
