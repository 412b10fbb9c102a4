// The least that LD_AUDIT accepts.
unsigned int la_version(unsigned int version);

unsigned int la_version(unsigned int version)
{
	return version;
}
