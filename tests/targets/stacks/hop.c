// A library that calls back, through a function that only its full symbol table names.
#include "named.h"

static KEPT void leap(void (*onward)(void))
{
	onward(); // In leap.
	STAY();
}

void hop(void (*onward)(void))
{
	leap(onward); // In hop.
	STAY();
}
