// One of a crowd's libraries. With WITH_TLS, it is a TLS module too.
#ifdef WITH_TLS
__thread
#endif
	int filler_calls;

int filler(void)
{
	return filler_calls++;
}
