// Loads and unloads a library, and is gone.
#include <dlfcn.h>

#ifndef LIBRARY
#define LIBRARY "libm.so.6"
#endif

int main(void)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW);
	return handle && dlclose(handle) == 0 ? 7 : 1;
}
