// The opener finds a plugin through its own run path. Prints whether it still does with WRAP.
#include <dlfcn.h>

#include "target.h"

#ifdef WRAP
void *dlopen(const char *name, int mode)
{
	void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
	void *volatile result = next(name, mode); // As any wrapper that looks at the result.
	return result;
}
#endif

int main(int argc, char **argv)
{
	int (*opens)(const char *, int) = dlsym(dlopen(argv[1], RTLD_NOW), "opens");
	puts(opens("plugin.so", RTLD_NOW) ? "found" : "not found");
	return 0;
}
