// Making arbitrary bytes safe to show. Names and paths are the target's text, not ours.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Returns the length of the well-formed UTF-8 character at `text`, or 0 if there is none.
size_t text_decode(const char *text, uint32_t *code_point_ret);

// Whether a terminal would act on the character, or reorder the text around it.
bool text_is_control(uint32_t code_point);

// Returns a copy, to be freed, in which bytes that are not UTF-8 read \xNN. With `controls`, so do
// the bytes of control characters. Returns NULL if out of memory.
char *text_escape(const char *text, bool controls);

// Writes "0x…" somewhere in the buffer, and returns it. It is quicker than printf().
#define TEXT_ADDRESS_SIZE sizeof("0xffffffffffffffff")
const char *text_address(uint64_t value, char buffer[TEXT_ADDRESS_SIZE]);
