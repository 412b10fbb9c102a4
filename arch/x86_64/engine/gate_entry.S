// Where the loader's _dl_start returns to in a gated program. %rax is the program's entry, and the
// stack is as the kernel made it.
#include "libattach/core/gate.h"

	.section .text.entry, "ax", @progbits
	.globl gate_entry
	.hidden gate_entry
gate_entry:
	sub $8, %rsp // The return address stays: the engine finds the gate by it.
	push %rax
	lea gate_entry + GATE_STATE(%rip), %rdi
	call gate_pass
	pop %rax
	add $8, %rsp
	jmp *gate_entry + GATE_STATE(%rip) // gate.resume

	.section .note.GNU-stack, "", @progbits
