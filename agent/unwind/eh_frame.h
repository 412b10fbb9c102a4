// Finding what .eh_frame says about one address.
#pragma once

#include "agent/unwind/cursor.h"

// A function's entry, together with the common one that it refers to.
struct frame_entry {
	uint64_t function;
	uint64_t code_unit, return_register;
	int64_t data_unit;
	unsigned pointer_encoding;
	bool is_signal;
	struct cursor initial_program, program;
};

// `header` is the address of .eh_frame_hdr.
bool eh_frame_find(struct table_memory *memory, uint64_t header, uint64_t pc,
		   struct frame_entry *ret);
