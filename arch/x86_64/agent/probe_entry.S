// The way from a probe's stub to on_probe(). A probe stands in the middle of a function, so every
// register and flag is live, and so is the red zone, which the stub has stepped over.
#include "macros.inc"

#define RED_ZONE 128
// From the stub's return address to its two words. See arch_encode_probe_stub().
#define STUB_RESUME 29
#define STUB_CONTEXT 37
#define XSAVE_HEADER 512

	begin arch_probe_entry
	// Unwinders are shown a frame that was interrupted at the probe, and never the stub.
	.cfi_signal_frame
	.cfi_def_cfa_offset RED_ZONE + 8
	.cfi_undefined %rip
	endbr64
	pushfq
	.cfi_adjust_cfa_offset 8
	push %rax // Becomes the address of the probe's next instruction.
	.cfi_adjust_cfa_offset 8
	.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
	.cfi_rel_offset %rbx, 3 * 8
	lea 19 * 8 + RED_ZONE(%rbx), %rax
	mov %rax, 4 * 8(%rbx)
	mov 18 * 8(%rbx), %rsi
	mov STUB_RESUME(%rsi), %rax
	mov %rax, 16 * 8(%rbx)
	.cfi_rel_offset %rip, 16 * 8
	mov STUB_CONTEXT(%rsi), %rdi
	cld

	lea -8(%rbx), %rsp
	sub probe_save_size(%rip), %rsp
	and $-64, %rsp
	mov %rsp, -8(%rbx)
	mov probe_save_mask(%rip), %eax
	xor %edx, %edx
	test %eax, %eax
	jnz 1f
	fxsave64 (%rsp)
	jmp 2f
1:	.irp word, 0, 1, 2, 3, 4, 5, 6, 7
	mov %rdx, XSAVE_HEADER + 8 * \word(%rsp)
	.endr
	xsave64 (%rsp)
2:	emms // A function expects the x87 stack to be empty.
	lea -8(%rbx), %rsi
	call on_probe
	mov probe_save_mask(%rip), %eax
	xor %edx, %edx
	test %eax, %eax
	jnz 3f
	fxrstor64 (%rsp)
	jmp 4f
3:	xrstor64 (%rsp)

4:	mov %rbx, %rsp
	.cfi_def_cfa_register %rsp
	.cfi_undefined %rip
	.irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	popfq
	.cfi_adjust_cfa_offset -8
	ret
	end arch_probe_entry
