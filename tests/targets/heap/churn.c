// For each line that it reads, prints the CPU time of a malloc() and a free(), in nanoseconds.
//
//   churn THREADS   each goes through 1,000 stacks of 20 frames; with 0, the main thread does
#include <pthread.h>

#include "clock.h"
#include "target.h"

#define STACKS 1000
#define LEVELS 16 // The leaf and a thread's root make that 20.
#define PAIRS_PER_VISIT 4
#ifndef ROUNDS
#define ROUNDS 25
#endif

static void *volatile blocks[64][PAIRS_PER_VISIT * 4];

__attribute__((noinline)) static void descend(unsigned stack, int levels, void *volatile *own)
{
	if (!levels) {
		for (int i = 0; i < PAIRS_PER_VISIT; i++) {
			free(own[i]);
			own[i] = malloc(32 + 16 * i);
		}
	} else if (stack & 1) {
		descend(stack / 2, levels - 1, own);
		__asm__ volatile("nop");
	} else {
		descend(stack / 2, levels - 1, own);
		__asm__ volatile("nop; nop");
	}
}

static void *work(void *own)
{
	for (unsigned i = 0; i < ROUNDS * STACKS; i++)
		descend(i % STACKS, LEVELS, own);
	return NULL;
}

int main(int argc, char **argv)
{
	target_begin();
	long count = strtol(argv[1], NULL, 10);
	pthread_t threads[64];
	CHECK(count <= 64);
	puts("ready");
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		long start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
		for (long i = 0; i < count; i++)
			CHECK(!pthread_create(&threads[i], NULL, work, (void *)blocks[i]));
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
		if (!count)
			work((void *)blocks[0]);
		printf("%.1f\n",
		       (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) /
			       ((double)(count ?: 1) * ROUNDS * STACKS * PAIRS_PER_VISIT));
	}
}
