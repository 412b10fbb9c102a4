// The compiled kernel programs, as data for libbpf.

	.macro embed name, file
	.globl \name, \name\()_end
	.hidden \name, \name\()_end
	.balign 8
\name:
	.incbin "\file"
\name\()_end:
	.endm

	.section .rodata
	embed watch_programs, watch0.bpf.o
	embed guarded_programs, watch1.bpf.o
	embed registers_program, registers.bpf.o
	embed calls_programs, calls.bpf.o

	.section .note.GNU-stack, "", @progbits
