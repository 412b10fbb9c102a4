// Threads that a test finds by name, in functions that stay on the stack.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include "target.h"

#define KEPT __attribute__((noinline, used))
// After a call, so that it does not become a jump.
#define STAY() __asm__ volatile("" ::: "memory")

static inline pthread_t start_named(const char *name, void *(*start)(void *), void *argument)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, start, argument) == 0);
	CHECK(pthread_setname_np(thread, name) == 0);
	return thread;
}

// Says that it is ready, and then echoes its input.
static inline int serve(void)
{
	puts("ready");
	for (char line[64]; fgets(line, sizeof(line), stdin);)
		fputs(line, stdout);
	_exit(0);
}
