// Sets of ranks, process ids or CPUs, and their text: "0-5,7,9-15".
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RANGES_MAX INT32_MAX

struct range {
	uint32_t first, last;
};

// Zeros are the empty set. Any call may put `each` in order, so threads cannot share one.
struct ranges {
	struct range *each;
	uint32_t count, capacity;
	bool untidy; // Some may overlap, touch, or be out of order.
	bool failed; // Memory ran out. Checking this once, at the end, is enough.
};

void ranges_deinit(struct ranges *set);
#define AUTO_RANGES __attribute__((cleanup(ranges_deinit)))

// In any order. `first` <= `last` <= RANGES_MAX.
void ranges_add(struct ranges *set, uint32_t first, uint32_t last);
void ranges_add_all(struct ranges *set, const struct ranges *more);
// Adds what the text names. Returns false if it is no such text; "" is the empty set.
bool ranges_parse(struct ranges *set, const char *text);

// To be called before reading `each`.
void ranges_tidy(struct ranges *set);
uint32_t ranges_size(struct ranges *set);
// One more than the highest number; 0 for the empty set.
uint32_t ranges_end(struct ranges *set);
bool ranges_contain(struct ranges *set, int64_t number);

// Each of these returns a new set.
struct ranges ranges_common(struct ranges *a, struct ranges *b);
struct ranges ranges_without(struct ranges *a, struct ranges *b);

// To be freed. NULL if memory ran out, now or before.
char *ranges_text(struct ranges *set);
