// A number for each library at each place where it has been loaded, so that a frame can be named
// after its library has gone.
#pragma once

#include "tools/tally/system.h"

// A frame is an address, with its library's number above it. 0 is no library.
#define FRAME_ADDRESS_BITS 48
#define FRAME_ADDRESS(frame) ((frame) & ((1ULL << FRAME_ADDRESS_BITS) - 1))
#define FRAME_TEXT_LENGTH 16

struct library {
	uint64_t bias;
	_Atomic uint64_t id; // As in its events; 0 while it is not loaded.
	const char *path, *build_id;
};

// It changes whenever an address may have come to mean another library.
extern _Atomic uint32_t libraries_epoch;

int libraries_follow(struct latt_tool *tool);
void libraries_forget(void);

// The rest is async-signal-safe. Numbers run from 1 up to the count.
uint32_t libraries_count(void);
const struct library *libraries_get(uint32_t number);
// Of those that are loaded, the nearest at or below the address. The program is number 1.
uint32_t libraries_find(uint64_t address);

static inline uint64_t libraries_frame(uint64_t address)
{
	address = FRAME_ADDRESS(address);
	return address | (uint64_t)libraries_find(address) << FRAME_ADDRESS_BITS;
}

// In hexadecimal, with no NUL. Returns where it ends.
static inline char *frame_write(uint64_t frame, char *text)
{
	for (int shift = 4 * (FRAME_TEXT_LENGTH - 1); shift >= 0; shift -= 4)
		*text++ = "0123456789abcdef"[frame >> shift & 15];
	return text;
}
