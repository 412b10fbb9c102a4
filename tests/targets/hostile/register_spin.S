// void register_spin(const struct machine *before, struct machine *after, int vector_bytes)
//
// Loads the whole machine from `before`, spins without changing anything but the counter, and
// stores it in `after`. The first 256 bytes of a struct machine go through the stack.
#define STACKED 256
#define RED_ZONE 128
#define VECTORS 256
#define MASKS 2304
#define MXCSR 2320
#define X87_CONTROL 2324
#define X87_TOP 2328

#define LOW_HALF 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH_HALF 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

.macro grow bytes
	lea -(\bytes)(%rsp), %rsp
	.cfi_adjust_cfa_offset \bytes
.endm

.macro load instruction, register, offset
	\instruction \offset(%rax), \register
.endm

.macro store instruction, register, offset
	\instruction \register, \offset(%rax)
.endm

// The machine is at %rax, and the width in %edx.
.macro move_vectors direction
	cmp $32, %edx
	ja 3f
	je 2f
	.irp n, LOW_HALF
	\direction movdqu, %xmm\n, VECTORS+64*\n
	.endr
	jmp 4f
2:	.irp n, LOW_HALF
	\direction vmovdqu, %ymm\n, VECTORS+64*\n
	.endr
	jmp 4f
3:	.irp n, LOW_HALF, HIGH_HALF
	\direction vmovdqu64, %zmm\n, VECTORS+64*\n
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	\direction kmovw, %k\n, MASKS+2*\n
	.endr
4:
.endm

.macro move_general direction
	.set .Lslot, 0
	.irp name, rcx, rax, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	.ifc \direction, load
	mov .Lslot(%rsp), %\name
	.else
	mov %\name, .Lslot(%rsp)
	.endif
	.set .Lslot, .Lslot + 8
	.endr
.endm

	.text
	.globl register_spin
	.type register_spin, @function
register_spin:
	.cfi_startproc
	.irp name, rbx, rbp, r12, r13, r14, r15, rsi, rdx
	push %\name
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %\name, 0
	.endr
	grow 8
	stmxcsr (%rsp)
	fnstcw 4(%rsp)

	mov %rdi, %rax
	move_vectors load
	ldmxcsr MXCSR(%rax)
	fldcw X87_CONTROL(%rax)
	fildll X87_TOP(%rax)
	grow STACKED
	mov %rax, %rsi
	mov %rsp, %rdi
	mov $STACKED, %ecx
	rep movsb
	move_general load
	grow -120
	popfq
	.cfi_adjust_cfa_offset -8
	grow -RED_ZONE

1:	loop 1b

	grow RED_ZONE
	pushfq
	.cfi_adjust_cfa_offset 8
	grow 120
	move_general store
	cld
	mov STACKED+8(%rsp), %rdx
	mov STACKED+16(%rsp), %rax
	mov %rsp, %rsi
	mov %rax, %rdi
	mov $STACKED, %ecx
	rep movsb
	grow -STACKED
	move_vectors store
	stmxcsr MXCSR(%rax)
	fnstcw X87_CONTROL(%rax)
	fistpll X87_TOP(%rax)

	ldmxcsr (%rsp)
	fldcw 4(%rsp)
	grow -8
	.irp name, rdx, rsi, r15, r14, r13, r12, rbp, rbx
	pop %\name
	.cfi_adjust_cfa_offset -8
	.cfi_restore %\name
	.endr
	ret
	.cfi_endproc
	.size register_spin, . - register_spin

	.section .note.GNU-stack, "", @progbits
