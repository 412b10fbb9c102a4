// A library with SIZE bytes of TLS, in whatever model it is compiled for.
#include <unistd.h>

#ifndef SIZE
#define SIZE 24
#endif

static __thread char block[SIZE] __attribute__((aligned(1)));

// The call makes it depend on libc.
void *plugin_tls(void)
{
	return getpid() ? block : NULL;
}
