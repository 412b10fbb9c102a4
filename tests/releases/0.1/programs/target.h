// What every test target shares.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#ifndef PR_SET_PTRACER
#define PR_SET_PTRACER 0x59616d61
#endif

// The exit status of a target whose own check failed.
#define TARGET_CHECK_FAILED 70

#define CHECK(condition)                                                                        \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
			_Exit(TARGET_CHECK_FAILED);                                             \
		}                                                                               \
	} while (0)

// Under Yama a sibling may trace us only if we say so. That is all the preparation there is.
static inline void target_begin(void)
{
	prctl(PR_SET_PTRACER, -1L, 0L, 0L, 0L);
	setvbuf(stdout, NULL, _IOLBF, 0);
}
