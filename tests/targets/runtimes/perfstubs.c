// A stand-in for PerfStubs that finds no tool. It builds against any glibc, and can be unloaded.
int perfstubs_initialized;

int ps_initialize_(void)
{
	perfstubs_initialized = 2;
	return 0;
}
