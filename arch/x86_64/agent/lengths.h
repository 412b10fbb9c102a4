// The lengths of common instructions, to tell where a debugger could put a breakpoint.
#pragma once

#include <stddef.h>

#define MAX_BYTES_EXAMINED 8

// That of the instruction at `code`, or 0 if it is not one that we know.
size_t instruction_length(const unsigned char code[MAX_BYTES_EXAMINED]);
