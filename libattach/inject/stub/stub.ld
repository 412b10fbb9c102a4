/* The helper as one block that runs at any address. */
ENTRY(stub_entry)
SECTIONS
{
	. = 0;
	.text : { *(.text.entry) *(.text .text.*) *(.rodata .rodata.*) }
	ASSERT(. <= 0x4000 - 16, "the helper does not fit before LANDING_SIGNATURE")
	.data : { *(.data .data.* .bss .bss.* .got) }
	ASSERT(SIZEOF(.data) == 0, "the helper must have no data and no pointers to relocate")
	/DISCARD/ : { *(.eh_frame .note.* .comment) }
}
