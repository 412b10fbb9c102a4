// A task of a job. It knows its rank, and makes a few calls a millisecond.
#include <unistd.h>

#include "target.h"

long rank;
void *volatile block;

__attribute__((noinline)) static void step(void)
{
	block = malloc(1000);
	free(block);
	getppid();
	usleep(2000);
}

int main(void)
{
	target_begin();
	rank = strtol(getenv("SLURM_PROCID") ?: "0", NULL, 10);
	printf("ready %s\n", getenv("SLURM_JOB_ID"));
	for (;;)
		step();
}
