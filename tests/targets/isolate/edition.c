// A library that comes in several editions under one soname.
int edition(void);

int edition(void)
{
	return EDITION;
}
