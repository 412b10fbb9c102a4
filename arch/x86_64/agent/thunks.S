// Closures and return stubs. See arch/agent.h.
#include "arch/thunks.h"
#include "macros.inc"

	begin_table arch_closures
	.set index, 0
	.rept ARCH_CLOSURE_COUNT
	endbr64
	mov $index, %r11d
	jmp arch_intercept_call
	.balign ARCH_CLOSURE_SIZE, 0xcc
	.set index, index + 1
	.endr
	end arch_closures

// A stub is a frame of no size, whose return address is in the table. The unwind rules find that
// entry as the stub's `push` does, from the displacement 3 bytes into the stub.
//
// The frame's CFA is 8 above the caller's stack pointer, which so needs a rule of its own. libgcc
// tells frames apart by their CFA, and would take the stub for the caller that catches.
#define STUB_START 0x80, 0, 0x09, 0xf0, 0x1a // breg16 0; const1s -16; and
	.hidden return_addresses
	begin_table arch_returns
	// rip = *(stub + 7 + *(uint32_t *)(stub + 3))
	.cfi_escape 0x10, 16, 13, STUB_START, 0x12, 0x23, 3, 0x94, 4, 0x22, 0x23, 7
	// rsp = rsp + ((rip & 15) >= 7) * 8
	.cfi_escape 0x16, 7, 11, 0x80, 0, 0x3f, 0x1a, 0x37, 0x2a, 0x33, 0x24, 0x77, 0, 0x22
	.set index, 0
	.rept ARCH_RETURN_COUNT
	nop
	push return_addresses + 8 * index(%rip)
	jmp arch_intercept_return
	.balign ARCH_RETURN_SIZE, 0xcc
	.set index, index + 1
	.endr
	end arch_returns
