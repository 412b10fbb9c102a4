// For each number on its input, calls getppid() and rand_r() that many times. It answers with the
// times on CLOCK_MONOTONIC before and after.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
	setlinebuf(stdout);
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		long long before = now_ns();
		for (long left = strtol(line, NULL, 10); left > 0; left--) {
			getppid();
			rand_r(&(unsigned){ 0 });
		}
		printf("%lld %lld\n", before, now_ns());
	}
	return 0;
}
