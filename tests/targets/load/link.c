// One link in a chain of dependencies. It defines the function PROVIDES, which returns one more
// than the function NEEDS, if there is one. Its constructor prints that function's name and result.
#include <stdio.h>

#ifndef PROVIDES
#define PROVIDES bottom
#endif

#define QUOTE(name) #name
#define NAME_OF(macro) QUOTE(macro)

#ifdef NEEDS
int NEEDS(void);
#else
#define NEEDS() 0
#endif

int PROVIDES(void)
{
	return NEEDS() + 1;
}

__attribute__((constructor)) static void announce(void)
{
	printf("%s %d\n", NAME_OF(PROVIDES), PROVIDES());
}
