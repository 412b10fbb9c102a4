// Stands in for libroctx64, which Debian 12 lacks. With no tracer, the real
// one too only counts.
#include "gpu/roctx.h"

#include <stdatomic.h>

static _Thread_local int depth;

int roctxRangePushA(const char *message)
{
	return depth++;
}

int roctxRangePop(void)
{
	return depth ? --depth : -1;
}

uint64_t roctxRangeStartA(const char *message)
{
	static _Atomic uint64_t ranges;
	return ++ranges;
}

void roctxRangeStop(uint64_t range)
{
}

void roctxMarkA(const char *message)
{
}
