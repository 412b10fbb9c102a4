// A stand-in for PerfStubs that finds no tool. It builds against any glibc, and can be unloaded.
#include <stdio.h>
#include <stdlib.h>

int perfstubs_initialized;

int ps_initialize_(void)
{
	perfstubs_initialized = 2;
	if (getenv("LINGER")) {
		puts("inside");
		getchar();
	}
	return 0;
}
