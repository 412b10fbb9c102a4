.macro begin name, alignment=16
	.text
	.globl \name
	.hidden \name
	.type \name, @function
	.balign \alignment
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

	.section .note.GNU-stack, "", @progbits
