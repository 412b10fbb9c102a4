// The files in page/, as C strings.
.macro text name, file
	.globl \name
	.hidden \name
\name:	.incbin "\file"
	.byte 0
.endm

	.section .rodata
	text page_markup, page.html
	text page_style, page.css
	text page_script, page.js

	.section .note.GNU-stack, "", %progbits
