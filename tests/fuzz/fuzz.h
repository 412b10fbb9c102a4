// What the fuzzers share.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Unlike assert(), it is there in every kind of build.
#define REQUIRE(condition)                                                                      \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

struct input {
	const uint8_t *at;
	size_t left;
};

// Takes that many bytes, or what is left. Returns how many.
static inline size_t input_take(struct input *input, void *ret, size_t size)
{
	size = LESSER(size, input->left);
	memcpy(ret, input->at, size);
	input->at += size;
	input->left -= size;
	return size;
}

static inline uint64_t input_number(struct input *input, size_t size)
{
	uint64_t number = 0;
	input_take(input, &number, size);
	return number;
}
