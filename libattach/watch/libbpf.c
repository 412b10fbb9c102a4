#include "libattach/watch/libbpf.h"

#include <dlfcn.h>
#include <pthread.h>

#define SONAME "libbpf.so.1"

struct libbpf_calls libbpf;
static bool whole;

static void find_calls(void)
{
	void *library = dlopen(SONAME, RTLD_NOW);
	whole = library;
#define FIND(name) whole = whole && (libbpf.name = dlsym(library, #name));
	LIBBPF_CALLS(FIND)
}

struct latt_error *libbpf_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_calls);
	return whole ? NULL
		     : error_create(LATT_ERROR_UNSUPPORTED,
				    "kernel probes need " SONAME "; install libbpf1");
}
