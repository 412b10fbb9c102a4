// For each line of input, calls getppid() between two LTTng events.
#include <lttng/tracef.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "target.h"

#define GAP_NS 200000

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		lttng_ust_tracef("before");
		nanosleep(&(struct timespec){ 0, GAP_NS }, NULL);
		getppid();
		nanosleep(&(struct timespec){ 0, GAP_NS }, NULL);
		lttng_ust_tracef("after");
		puts("done");
	}
	return 0;
}
