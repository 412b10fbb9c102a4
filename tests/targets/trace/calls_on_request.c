// For each number on its input, calls getppid() and rand_r() that many times. It answers with the
// times on CLOCK_MONOTONIC before and after.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "target.h"

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		long before = now_ns();
		for (long left = strtol(line, NULL, 10); left > 0; left--) {
			getppid();
			rand_r(&(unsigned){ 0 });
		}
		printf("%ld %ld\n", before, now_ns());
	}
	return 0;
}
