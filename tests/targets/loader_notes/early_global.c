// Loads a library before any constructor has run; with a second argument, into the global scope.
#include <dlfcn.h>

#include "target.h"

static void load(int argc, char **argv, char **environment)
{
	CHECK(dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_GLOBAL : RTLD_LOCAL)));
}

__attribute__((used, section(".preinit_array"))) static __typeof__(&load) entry = load;

int main(void)
{
	puts("main");
	return 0;
}
