// Runs a program that knows nothing of Yama, having opted in to being traced on its behalf.
#include <unistd.h>

#include "target.h"

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	target_begin();
	execvp(argv[1], argv + 1);
	perror(argv[1]);
	return 1;
}
