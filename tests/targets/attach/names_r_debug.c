// A program with its own copy of _r_debug, which loads the library that each line names.
#include <dlfcn.h>
#include <link.h>

#include "target.h"

int main(void)
{
	target_begin();
	CHECK(_r_debug.r_map);
	puts("ready");
	for (char path[4096]; scanf("%4095s", path) == 1;)
		puts(dlopen(path, RTLD_NOW) ? "ok" : dlerror());
	return 0;
}
