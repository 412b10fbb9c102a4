/* The gate as one block that runs at any address. */
ENTRY(gate_entry)
SECTIONS
{
	. = 0;
	.text : { *(.text.entry) *(.text .text.*) *(.rodata .rodata.*) }
	ASSERT(. <= 0x1000, "the gate's code does not fit before GATE_STATE")
	.data : { *(.data .data.* .bss .bss.* .got) }
	ASSERT(SIZEOF(.data) == 0, "the gate must have no data and no pointers to relocate")
	/DISCARD/ : { *(.eh_frame .note.* .comment) }
}
