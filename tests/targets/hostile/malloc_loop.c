// Allocates and frees mixed sizes, and hardly ever leaves the allocator.
#include "hostile/hostile.h"

#define SLOTS 256

static __thread uintptr_t *slots[SLOTS];
static __thread uint64_t random_state = 1;

void hostile_begin(void)
{
}

// A block begins with its length and ends with its slot's address, which shows an overlap.
void hostile_step(void)
{
	for (int turn = 0; turn < 4 * SLOTS; turn++) {
		random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
		uintptr_t **slot = &slots[(random_state >> 56) % SLOTS];
		CHECK(!*slot || (*slot)[**slot - 1] == (uintptr_t)slot);
		free(*slot);

		size_t words = 2 + (random_state >> 32) % (8U << (random_state >> 24) % 10);
		*slot = malloc(words * sizeof(uintptr_t));
		CHECK(*slot);
		**slot = words;
		(*slot)[words - 1] = (uintptr_t)slot;
	}
}
