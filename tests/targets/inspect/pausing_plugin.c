// A library that waits for the test while it is being relocated, and again in its constructor.
#include "waits.h"

// This runs before our own calls into libc are bound, or libc is initialised.
static long raw_call(long number, long fd, const void *buffer, long size)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(fd), "S"(buffer), "d"(size)
			 : "rcx", "r11", "memory");
	return number;
}

static void nothing(void)
{
}

__attribute__((used)) static void (*resolve(void))(void)
{
	char newline;
	raw_call(1, STDOUT_FILENO, "relocating\n", sizeof("relocating"));
	raw_call(0, STDIN_FILENO, &newline, 1);
	return nothing;
}

static void resolved(void) __attribute__((ifunc("resolve")));

__attribute__((constructor)) static void construct(void)
{
	resolved();
	wait_in("constructing");
}
