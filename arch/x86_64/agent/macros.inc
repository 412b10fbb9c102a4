.macro begin name, alignment=16, section=.text
	.section \section, "ax", @progbits
	.globl \name
	.hidden \name
	.type \name, @function
	.balign \alignment
\name:
	.cfi_startproc
.endm

// A large run of like entries, of which few are ever used. The kernel maps the pages around each one
// that is touched, so in among the other code these would swell the target's resident memory.
.macro begin_table name, alignment=16
	begin \name, \alignment, .tables
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

	.section .note.GNU-stack, "", @progbits
