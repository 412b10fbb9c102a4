// Arrays that grow by one, and searches in them. The capacity is implied: the count, rounded up to
// a power of two.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Returns the new, zeroed, last element; or NULL if out of memory, leaving the array as it was.
#define ARRAY_APPEND(array, count) \
	((__typeof__(array))array_append(&(array), &(count), sizeof(__typeof__(*(array)))))

void *array_append(void *array_pointer, size_t *count, size_t element_size);

// For qsort() and bsearch() on ints, such as the ids of threads.
int array_compare_ints(const void *a, const void *b);
// In any order.
bool array_has_int(const int *array, size_t count, int wanted);

// In an array that is sorted by a uint64_t member: how many elements have it at most `key`.
#define ARRAY_COUNT_UP_TO(array, count, member, key)                                              \
	array_count_up_to(array, count, sizeof(*(array)), offsetof(__typeof__(*(array)), member), \
			  key)

size_t array_count_up_to(const void *array, size_t count, size_t element_size, size_t offset,
			 uint64_t key);
