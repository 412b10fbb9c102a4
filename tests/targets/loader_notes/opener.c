// A library that does things on its caller's behalf, from its own place and namespace.
#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

int opens(const char *name, int mode)
{
	return dlopen(name, mode) != 0;
}

int makes_key(void)
{
	pthread_key_t key;
	return pthread_key_create(&key, 0) ? -1 : (int)key;
}

int has_locale(void)
{
	return *__ctype_b_loc() != 0;
}

static int is_program(struct dl_phdr_info *info, size_t size, void *headers)
{
	return info->dlpi_phdr == headers;
}

int lists(void *headers)
{
	return dl_iterate_phdr(is_program, headers);
}
