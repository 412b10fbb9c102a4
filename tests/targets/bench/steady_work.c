// For each line of its input, does a fixed amount of work 20 calls deep, and answers with the
// nanoseconds that it took. Time spent waiting for a CPU is left out; time in interrupts is not.

#include "clock.h"
#include "target.h"

#define DEPTH 20
#define TURNS 100000000

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static unsigned long work(int depth)
{
	volatile unsigned long result = depth ? work(depth - 1) : 0;
	unsigned long state = result;
	for (long turn = depth ? TURNS : 0; turn < TURNS; turn++)
		state = state * 6364136223846793005UL + 1;
	return state;
}

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		long start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		unsigned long result = work(DEPTH);
		printf("%ld %lu\n", clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns, result);
	}
	return 0;
}
