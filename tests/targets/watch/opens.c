// Each line is a library to load. It needs nothing that musl or a static build lacks.
#include <dlfcn.h>
#include <string.h>

#include "target.h"

int main(void)
{
	target_begin();
	puts("ready");
	for (char line[4096]; fgets(line, sizeof(line), stdin); puts("ok")) {
		line[strcspn(line, "\n")] = '\0';
#ifndef STATIC
		CHECK(dlopen(line, RTLD_NOW));
#endif
	}
}
