// Loads a library into one new namespace after another. Prints how many fit, and why no more do.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	int count = 0;
	while (dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW))
		count++;
	printf("%d\n%s\n", count, dlerror());
	return 0;
}
