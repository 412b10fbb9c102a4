// For each line "COUNT RATE", calls rand_r() so many times, at that many a second if it can. It
// answers with the nanoseconds that it took.
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "target.h"

#define BURST 100

int main(void)
{
	target_begin();
	puts("ready");
	unsigned seed = 0;
	for (char line[64], *rest; fgets(line, sizeof(line), stdin);) {
		long count = strtol(line, &rest, 10);
		double gap_ns = 1e9 / strtod(rest, NULL), start_ns = (double)now_ns();
		for (long done = 0; done < count; done++) {
			while (done % BURST == 0 &&
			       (double)now_ns() < start_ns + (double)done * gap_ns)
				;
			rand_r(&seed);
		}
		printf("%.0f\n", (double)now_ns() - start_ns);
	}
	return 0;
}
