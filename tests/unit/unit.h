// What the unit tests share.
#pragma once

// cmocka.h needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>

#include "cpu.h"
#include "proto/macros.h"

// `./dev test` shows the lines that begin so.
#define SKIP(reason)                      \
	do {                              \
		puts("skipped: " reason); \
		skip();                   \
	} while (0)

static inline void *map_zeros(size_t size, int sharing)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

// A copy of up to a page, valid until the next call, that ends where an inaccessible page begins.
static inline void *copy_to_edge(const void *data, size_t size)
{
	static char *edge;
	if (!edge) {
		edge = (char *)map_zeros((size_t)2 * CPU_PAGE_SIZE, MAP_PRIVATE) + CPU_PAGE_SIZE;
		assert_int_equal(mprotect(edge, CPU_PAGE_SIZE, PROT_NONE), 0);
	}
	return memcpy(edge - size, data, size);
}

// The same numbers in every run, so that a failure can be repeated.
static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state ^ *state >> 29;
}
