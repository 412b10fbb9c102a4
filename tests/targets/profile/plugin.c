// Compiled with -DNAME=..., so that each copy's function has its own name.
#include "profile/burn.h"

#ifndef NAME
#define NAME in_plugin
#endif

APART static void NAME(void)
{
	BURN(30);
}

#ifdef AT_LOAD
__attribute__((constructor))
#endif
int work(void)
{
	NAME();
	return 1;
}
