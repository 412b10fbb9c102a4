#include "libattach/probes/libbpf.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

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
	if (whole)
		return NULL;
	return error_suggest_package(error_create(LATT_ERROR_UNSUPPORTED,
						  "kernel probes need " SONAME "; install libbpf1"),
				     "libbpf1", "libbpf");
}

struct bpf_object *libbpf_open(const char *image, const char *end)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "lateattach");
	return libbpf.bpf_object__open_mem(image, (uintptr_t)end - (uintptr_t)image, &options);
}

static pthread_mutex_t printer_lock = PTHREAD_MUTEX_INITIALIZER;
static libbpf_print_fn_t usual_printer;

void libbpf_hush(void)
{
	pthread_mutex_lock(&printer_lock);
	usual_printer = libbpf.libbpf_set_print(NULL);
	if (secure_getenv("LATEATTACH_DEBUG_BPF"))
		libbpf.libbpf_set_print(usual_printer);
}

void libbpf_unhush(void)
{
	libbpf.libbpf_set_print(usual_printer);
	pthread_mutex_unlock(&printer_lock);
}
