// Reads the clock without pause. On SIGUSR1 it prints the longest that it went between two
// readings, in nanoseconds, and starts over.
#include <signal.h>

#include "clock.h"
#include "target.h"

static volatile sig_atomic_t asked;

static void ask(int signal)
{
	asked = 1;
}

int main(void)
{
	target_begin();
	signal(SIGUSR1, ask);
	puts("ready");
	for (;;) {
		long longest_ns = 0;
		for (long last_ns = now_ns(); !asked;) {
			long gap_ns = now_ns() - last_ns;
			longest_ns = gap_ns > longest_ns ? gap_ns : longest_ns;
			last_ns += gap_ns;
		}
		asked = 0;
		printf("%ld\n", longest_ns);
	}
}
