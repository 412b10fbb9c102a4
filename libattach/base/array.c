#include "libattach/base/array.h"

#include <stdlib.h>
#include <string.h>

#include "proto/macros.h"

void *array_append(void *array_pointer, size_t *count, size_t element_size)
{
	char *array;
	memcpy(&array, array_pointer, sizeof(array));
	if (!(*count & (*count - 1))) {
		array = reallocarray(array, *count ? *count * 2 : 1, element_size);
		if (!array)
			return NULL;
		memcpy(array_pointer, &array, sizeof(array));
	}
	return memset(array + (*count)++ * element_size, 0, element_size);
}

int array_compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

size_t array_count_up_to(const void *array, size_t count, size_t element_size, size_t offset,
			 uint64_t key)
{
	size_t low = 0;
	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;
		if (*(const uint64_t *)((const char *)array + middle * element_size + offset) <=
		    key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool array_has_int(const int *array, size_t count, int wanted)
{
	FOR_EACH (each, array, count)
		if (*each == wanted)
			return true;
	return false;
}
