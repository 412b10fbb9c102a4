// The gate's code, as data for the engine to write into a program.

	.section .rodata
	.globl gate_image, gate_image_end
	.hidden gate_image, gate_image_end
gate_image:
	.incbin "gate.bin"
gate_image_end:

	.section .note.GNU-stack, "", @progbits
