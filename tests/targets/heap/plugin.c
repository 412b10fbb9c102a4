// Its builds have the same code under different names.
#include <stdlib.h>

#ifndef NAME
#define NAME first
#endif

void *volatile block;

__attribute__((noinline)) static void NAME(void)
{
	block = malloc(333);
}

void enter(void)
{
	NAME();
	block = NULL;
}
