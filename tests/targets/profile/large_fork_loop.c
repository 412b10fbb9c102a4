// A hostile target of LARGE_MB that forks without pause. A fork that signals keep interrupting
// begins again each time, and so never ends.
#include <sys/mman.h>
#include <unistd.h>

#include "hostile/hostile.h"

#ifndef LARGE_MB
#define LARGE_MB 2048
#endif

void hostile_begin(void)
{
	size_t size = (size_t)LARGE_MB << 20;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE); // So that there are many entries to copy.
	for (size_t at = 0; at < size; at += 4096)
		memory[at] = 1;
}

void hostile_step(void)
{
	pid_t child = fork_bound();
	void *volatile block = malloc(100);
	free(block);
	if (!child)
		_exit(0);
	expect_clean_exit(child);
}
