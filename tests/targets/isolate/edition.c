// A library that comes in several editions under one soname.
#ifndef EDITION
#define EDITION 0
#endif

int edition(void);

int edition(void)
{
	return EDITION;
}
