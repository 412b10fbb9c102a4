// Loads its arguments but the first. For each line with a count, it then loads and unloads the
// first that often, and answers with the nanoseconds that one such cycle took.
#include <dlfcn.h>

#include "clock.h"
#include "target.h"

int main(int argc, char **argv)
{
	target_begin();
	for (int i = 2; i < argc; i++)
		CHECK(dlopen(argv[i], RTLD_NOW));
	printf("ready\n%p\n", dlsym(RTLD_DEFAULT, "_dl_debug_state"));
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		long count = strtol(line, NULL, 10), start_ns = now_ns();
		CHECK(count > 0);
		for (long i = 0; i < count; i++) {
			void *handle = dlopen(argv[1], RTLD_NOW);
			CHECK(handle && dlclose(handle) == 0);
		}
		printf("%ld\n", (now_ns() - start_ns) / count);
	}
}
