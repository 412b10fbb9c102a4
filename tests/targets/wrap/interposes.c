// A preloaded library that looks the next way() up at its first call.
#include <dlfcn.h>

#include "callee.h"

#ifndef DIGIT
#define DIGIT 4
#endif

long way(long so_far)
{
	static long (*next)(long);
	if (!next)
		next = (long (*)(long))dlsym(RTLD_NEXT, "way");
	return next(so_far * 10 + DIGIT);
}
