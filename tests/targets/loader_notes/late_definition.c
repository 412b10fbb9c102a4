// Prints whether a weak reference finds a definition that joins the global scope later.
#include <dlfcn.h>

#include "target.h"

__attribute__((weak)) int called(void);

int main(int argc, char **argv)
{
	CHECK(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) && dlsym(RTLD_DEFAULT, "called"));
	puts(called ? "bound" : "unbound");
	return 0;
}
