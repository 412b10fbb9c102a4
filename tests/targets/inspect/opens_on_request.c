// Obeys lines: "open PATH", "isolate PATH" (into a new namespace), "touch" (the last one's TLS) and
// "close". It answers each with a number, which is 0 for failure.
#include <dlfcn.h>
#include <limits.h>

#include "waits.h"

int main(void)
{
	target_begin();
	puts("ready");
	void *last = NULL;
	for (char line[2 * PATH_MAX]; fgets(line, sizeof(line), stdin);) {
		const char *verb = strtok(line, " \n"), *path = strtok(NULL, "\n");
		void *result;
		if (path)
			result = last = dlmopen(strcmp(verb, "open") ? LM_ID_NEWLM : LM_ID_BASE,
						path, RTLD_NOW);
		else if (strcmp(verb, "touch") == 0)
			result = ((void *(*)(void))dlsym(last, "plugin_tls"))();
		else
			result = last && dlclose(last) == 0 ? last : NULL;
		printf("%lu\n", (unsigned long)result);
	}
	return 0;
}
