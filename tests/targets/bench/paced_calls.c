// For each line "COUNT RATE", calls rand_r() so many times, at that many a second if it can. It
// answers with the nanoseconds that it took.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BURST 100

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	setlinebuf(stdout);
	puts("ready");
	unsigned seed = 0;
	for (char line[64], *rest; fgets(line, sizeof(line), stdin);) {
		long count = strtol(line, &rest, 10);
		double gap_ns = 1e9 / strtod(rest, NULL), start_ns = now_ns();
		for (long done = 0; done < count; done++) {
			while (done % BURST == 0 && now_ns() < start_ns + (double)done * gap_ns)
				;
			rand_r(&seed);
		}
		printf("%.0f\n", now_ns() - start_ns);
	}
	return 0;
}
