// Imports from provider.c, lazily until run() is called.
int called_late(void);

int run(void)
{
	return called_late() + 1;
}
