// Building texts without libc. Both are async-signal-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HEX_TEXT_SIZE sizeof("0x0123456789abcdef")

// As much of `more` as fits in a text that has `size` bytes.
void text_append(char *text, size_t size, const char *more);

// As "0x1a2b", with a NUL. Returns where that is.
char *text_put_hex(char text[HEX_TEXT_SIZE], uint64_t value);
