// usage: uses_memory FILE [apart]
//
// Fills a known amount of each kind of memory, says "ready", and waits. The kernel often joins its
// anonymous memory to an arena, unless they are to be kept apart.
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

#define MIB ((size_t)1 << 20)
#define SMALL_BLOCK 4096

static char data[3 * MIB];
static pthread_barrier_t filled;

static void fill(void *memory, size_t size)
{
	CHECK(memory && memory != MAP_FAILED);
	memset(memory, 1, size);
	__asm__ volatile("" : : "r"(memory) : "memory");
}

static void fill_small_blocks(size_t size)
{
	for (size_t done = 0; done < size; done += SMALL_BLOCK)
		fill(malloc(SMALL_BLOCK), SMALL_BLOCK); // NOLINT: it is meant to stay.
}

static void *use_stack_and_arena(void *unused)
{
	char stack[2 * MIB];
	fill(stack, sizeof(stack));
	fill_small_blocks(4 * MIB);
	pthread_barrier_wait(&filled);
	for (;;)
		pause();
}

static void *map(size_t size, int protection, int flags, int fd)
{
	return mmap(NULL, size, protection, flags, fd, 0);
}

int main(int argc, char **argv)
{
	CHECK(argc >= 2);
	target_begin();
	prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);
	const int writable = PROT_READ | PROT_WRITE, anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	fill(data, sizeof(data));
	fill_small_blocks(8 * MIB);
	fill(malloc(16 * MIB), 16 * MIB); // NOLINT: it is meant to stay.

	pthread_t thread;
	CHECK(pthread_barrier_init(&filled, NULL, 2) == 0);
	CHECK(pthread_create(&thread, NULL, use_stack_and_arena, NULL) == 0);
	pthread_barrier_wait(&filled);

	// Of these 64 MiB, 5 are written. The next is only read, and so is the kernel's page of
	// zeros.
	char *sparse = map(64 * MIB, writable, anonymous, -1);
	fill(sparse, 5 * MIB);
	CHECK(argc == 2 || mprotect(sparse + 63 * MIB, MIB, PROT_NONE) == 0);
	CHECK(!memchr(sparse + 5 * MIB, 1, MIB));
	// More runs of pages than one call to the kernel gives.
	for (size_t at = 8 * MIB; at < 16 * MIB; at += 2UL * SMALL_BLOCK)
		sparse[at] = 1;

	int fd = open(argv[1], O_RDWR | O_CREAT, 0600);
	CHECK(fd >= 0 && ftruncate(fd, 6 * MIB) == 0);
	fill(map(6 * MIB, writable, MAP_SHARED, fd), 6 * MIB);
	puts("ready");
	while (getchar() != EOF)
		continue;
	return 0;
}
