// Uses a function by call, another by pointer, and a variable. With arguments, it names an auditor
// in its environment and then loads it and another library.
#include <dlfcn.h>

#include "target.h"

extern int variable, called(void), pointed_to(void);
static int (*volatile pointer)(void) = pointed_to;

int main(int argc, char **argv)
{
	if (argc > 2)
		CHECK(setenv("LD_AUDIT", argv[1], 1) == 0 &&
		      dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) && dlopen(argv[2], RTLD_NOW));
	return called() + pointer() + variable != 3;
}
