// What the other programs here load. With NOISY it says when its constructor and destructor run.
#include <unistd.h>

#ifdef NOISY
__attribute__((constructor)) static void begin(void)
{
	(void)!write(1, "constructor\n", 12);
}

__attribute__((destructor)) static void end(void)
{
	(void)!write(1, "destructor\n", 11);
}
#endif

void *self = &self;
int variable = 1;

int called(void)
{
	return 1;
}

int pointed_to(void)
{
	return 1;
}
