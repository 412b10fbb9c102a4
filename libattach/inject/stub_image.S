// The helper's code, as data for the engine to write into a target.

	.section .rodata
	.globl stub_image, stub_image_end
	.hidden stub_image, stub_image_end
stub_image:
	.incbin "stub.bin"
stub_image_end:

	.section .note.GNU-stack, "", @progbits
