// Loads ROCr only when told to, starts it at once, and later unloads it.
#include "target.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

int main(void)
{
	target_begin();
	puts("\"ready\"");
	void *library = NULL;
	for (char line[80]; fgets(line, sizeof(line), stdin); puts("null")) {
		bool loads = !strncmp(line, "init", 4);
		if (loads)
			library = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
		CHECK(library);
		int (*function)(void) = dlsym(library, loads ? "hsa_init" : "hsa_shut_down");
		CHECK(!function());
		if (!loads)
			CHECK(!dlclose(library));
	}
}
