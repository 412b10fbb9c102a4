// Reading the short functions with which a runtime sends each of its calls through a table. This
// does not find where instructions begin: confirm what it says against the table.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Where such a function gets the table's address.
struct cpu_table_source {
	uint64_t address;
	bool is_function; // Else it is a variable.
};

static inline int32_t cpu_displacement(const unsigned char *code)
{
	int32_t displacement;
	__builtin_memcpy(&displacement, code, sizeof(displacement));
	return displacement;
}

// The offset of the first jump, call or load through register `base`; or -1.
static inline int32_t cpu_offset_from(const unsigned char *code, size_t size, unsigned base)
{
	for (size_t at = 1; at + 3 <= size; at++) {
		unsigned mode = code[at + 1] >> 6, operand = code[at + 1] >> 3 & 7;
		unsigned prefix = (code[at - 1] & 0xf0) == 0x40 ? code[at - 1] : 0;
		bool branches = code[at] == 0xff && (operand == 2 || operand == 4);
		bool loads = code[at] == 0x8b && prefix & 8;
		// Before a branch, what looks like a prefix may be the last byte of something else.
		bool high = loads ? prefix & 1 : base >> 3 && prefix == 0x41;
		if (!(branches || loads) || (code[at + 1] & 7U) + 8 * high != base)
			continue;
		if (mode == 1)
			return (int8_t)code[at + 2];
		if (mode == 2 && at + 6 <= size)
			return cpu_displacement(code + at + 2);
	}
	return -1;
}

// The offset of the entry that this code, which lies at `address`, takes from a table; or -1. With
// a `source` of zeros any will do, and that is filled in.
static inline int32_t cpu_table_offset(const unsigned char *code, size_t size, uint64_t address,
				       struct cpu_table_source *source)
{
	for (size_t at = 0; at + 7 <= size; at++) {
		bool calls = code[at] == 0xe8; // call function
		bool loads = (code[at] & 0xfb) == 0x48 && code[at + 1] == 0x8b &&
			     (code[at + 2] & 0xc7) == 5; // mov variable(%rip), %reg
		if (!calls && !loads)
			continue;
		size_t end = at + (calls ? 5 : 7);
		uint64_t target = address + end + (uint64_t)cpu_displacement(code + end - 4);
		if (source->address && source->address != target)
			continue;
		*source = (struct cpu_table_source){ target, calls };
		unsigned base = calls ? 0 : (code[at + 2] >> 3 & 7U) | (code[at] & 4U) << 1;
		return cpu_offset_from(code + end - 1, size - end + 1, base);
	}
	return -1;
}
