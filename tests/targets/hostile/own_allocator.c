// A program with its own allocator behind one mutex. Workers other than the main thread hold that
// mutex most of the time, asleep, which looks like a safe point and is not.
//
// With FAULTY, calloc faults while the loop runs. The loop never calls it, but pthread_create does.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "hostile/hostile.h"

#define ALIGNMENT 16

static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static char heap[64 << 20];
static char *heap_top = heap;

// A block's size is in the word before it.
void *memalign(size_t alignment, size_t size)
{
	CHECK(pthread_mutex_lock(&heap_lock) == 0);
	alignment = alignment < ALIGNMENT ? ALIGNMENT : alignment;
	char *block = (char *)(((uintptr_t)heap_top + sizeof(size) + alignment - 1) & -alignment);
	CHECK(size < (size_t)(heap + sizeof(heap) - block));
	memcpy(block - sizeof(size), &size, sizeof(size));
	heap_top = block + size;
	CHECK(pthread_mutex_unlock(&heap_lock) == 0);
	return block;
}

size_t malloc_usable_size(void *block)
{
	return block ? ((size_t *)block)[-1] : 0;
}

void *malloc(size_t size)
{
	return memalign(ALIGNMENT, size);
}

void free(void *block)
{
	CHECK(pthread_mutex_lock(&heap_lock) == 0);
	if (block && (char *)block + malloc_usable_size(block) == heap_top)
		heap_top = (char *)block - ALIGNMENT / 2;
	CHECK(pthread_mutex_unlock(&heap_lock) == 0);
}

void *calloc(size_t count, size_t size)
{
#ifdef FAULTY
	static int *volatile nowhere;
	if (board && board->steps[0] && !board->rest)
		*nowhere = 1;
#endif
	return memset(memalign(ALIGNMENT, count * size), 0, count * size);
}

void *realloc(void *old, size_t size)
{
	size_t old_size = malloc_usable_size(old);
	void *block = memalign(ALIGNMENT, size);
	return old ? memcpy(block, old, old_size < size ? old_size : size) : block;
}

void hostile_begin(void)
{
}

void hostile_step(void)
{
	if (gettid() == getpid()) {
		errno = EDOM;
		void *volatile block = malloc(100);
		free(block);
		usleep(100);
		CHECK(errno == EDOM || errno == EINTR);
		return;
	}
	CHECK(pthread_mutex_lock(&heap_lock) == 0);
	usleep(5000);
	CHECK(pthread_mutex_unlock(&heap_lock) == 0);
	usleep(100);
}
