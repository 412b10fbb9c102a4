#include <string.h>

#include "libattach/gpu/gpu.h"

// The capacity is the count, rounded up to a power of two.
void *gpu_list_append(struct pool *pool, void *list_pointer, size_t *count, size_t element_size)
{
	void ***list = list_pointer;
	void *element = pool_allocate(pool, 1, element_size);
	void **grown = *count & (*count - 1) ? *list : POOL_ARRAY(pool, void *, 2 * *count + 1);
	if (!element || !grown)
		return NULL;
	if (*count && grown != *list)
		memcpy(grown, *list, *count * sizeof(void *));
	grown[(*count)++] = element;
	*list = grown;
	return element;
}
