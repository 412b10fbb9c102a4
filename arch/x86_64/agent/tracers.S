// The entries of the tracer for GPU APIs. See arch/agent.h.
#include "arch/thunks.h"
#include "macros.inc"

	begin_table arch_tracers
	.set index, 0
	.rept ARCH_TRACER_COUNT
	endbr64
	mov $index, %r11d
	jmp enter_tracer
	.balign ARCH_TRACER_SIZE, 0xcc
	.set index, index + 1
	.endr
	end arch_tracers

// Completes a struct traced_frame below the return address.
	begin enter_tracer
	.irp register, r11, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, %rdi
	call on_traced_call
	add $56, %rsp
	.cfi_def_cfa_offset 8
	ret
	end enter_tracer
