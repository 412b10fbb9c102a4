// The compiled kernel programs, as data for libbpf.

	.section .rodata
	.globl watch_programs, watch_programs_end
	.hidden watch_programs, watch_programs_end
	.balign 8
watch_programs:
	.incbin "watch.bpf.o"
watch_programs_end:

	.section .note.GNU-stack, "", @progbits
