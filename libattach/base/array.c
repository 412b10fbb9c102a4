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
