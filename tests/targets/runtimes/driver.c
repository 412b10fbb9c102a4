// Loads runtimes and calls into them, as it is told. It has no header of theirs, and links to none.
#include <dlfcn.h>
#include <string.h>

#include "target.h"

static void *library;

static void *function(const char *name)
{
	void *address = dlsym(library, name);
	CHECK(address);
	return address;
}

static void region(void *unused)
{
}

static int obey(const char *command, const char *word)
{
	int answer = 0;
	if (strcmp(command, "open") == 0) {
		library = dlopen(word, RTLD_NOW | RTLD_GLOBAL);
		CHECK(library);
	} else if (strcmp(command, "close") == 0) {
		answer = dlclose(library);
	} else if (strcmp(command, "call") == 0) {
		answer = ((int (*)(void *, void *))function(word))(NULL, NULL);
	} else if (strcmp(command, "ask") == 0) {
		CHECK(((int (*)(int *))function(word))(&answer) == 0);
	} else if (strcmp(command, "parallel") == 0) {
		((void (*)(void (*)(void *), void *, unsigned, unsigned))function("GOMP_parallel"))(
			region, NULL, 3, 0);
	} else {
		CHECK(strcmp(command, "platforms") == 0);
		((int (*)(unsigned, void *, int *))function("clGetPlatformIDs"))(0, NULL, &answer);
	}
	return answer;
}

int main(void)
{
	target_begin();
	puts("ready");
	char line[1024];
	while (fgets(line, sizeof(line), stdin)) {
		const char *command = strtok(line, " \n");
		printf("%d\n", obey(command, strtok(NULL, " \n")));
	}
	return 0;
}
