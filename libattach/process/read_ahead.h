// A pass over many items of a target, such as its threads, that reads for several in one system
// call. That takes a third of the time of a call for each.
#pragma once

#include "libattach/process/process.h"

#define SPANS_OF_AN_ITEM 2

struct span {
	uint64_t address;
	size_t size; // 0 if it is not used.
};

struct read_ahead_plan {
	size_t count;
	// Says what the item's visit is going to read. It must be no guess: a read can bring a page
	// in.
	void (*foresee)(void *context, size_t index, struct span ret[SPANS_OF_AN_ITEM]);
	// Reads as ever. What lies in its spans is then as it was a moment before.
	void (*visit)(void *context, size_t index);
	void *context;
};

void read_ahead_each(struct latt_process *process, struct read_ahead_plan plan);

// For the process's reader. Returns whether the bytes were at hand.
bool read_ahead_copy(const struct read_ahead *ahead, uint64_t address, void *buffer, size_t size);
