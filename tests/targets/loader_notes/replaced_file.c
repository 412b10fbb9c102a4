// Loads a path, puts another library in its place, and prints which a second load gives.
#include <dlfcn.h>

#include "target.h"

int main(int argc, char **argv)
{
	void *first = dlopen(argv[1], RTLD_NOW);
	CHECK(first && rename(argv[2], argv[1]) == 0);
	puts(dlopen(argv[1], RTLD_NOW) == first ? "old" : "new");
	return 0;
}
