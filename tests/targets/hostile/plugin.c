// What hostile targets load themselves. It has a constructor and TLS, to give the loader work.
static __thread volatile int scratch;
static int factor;

__attribute__((constructor)) static void construct(void)
{
	factor = 2;
}

int plugin_twice(int number)
{
	scratch = number;
	return scratch * factor;
}
