// Arrays that grow by one. The capacity is implied: the count, rounded up to a power of two.
#pragma once

#include <stddef.h>

// Returns the new, zeroed, last element; or NULL if out of memory, leaving the array as it was.
#define ARRAY_APPEND(array, count) \
	((__typeof__(array))array_append(&(array), &(count), sizeof(__typeof__(*(array)))))

void *array_append(void *array_pointer, size_t *count, size_t element_size);

// For qsort() and bsearch() on ints, such as the ids of threads.
int array_compare_ints(const void *a, const void *b);
