// Calls way(), directly or by a pointer in its data, and opens libraries by its own search rules.
#include <dlfcn.h>
#include <stddef.h>

#include "callee.h"

#ifndef NAME
#define NAME 1
#endif

long plugin_way(void), plugin_name(void), plugin_variable(void), plugin_open(void),
	plugin_find(void), plugin_open_by_tail(void), plugin_compares(void);

#ifdef BY_POINTER
static long (*volatile pointer)(long) = way;
static long (*first_seen)(long);

long plugin_way(void)
{
	return pointer(0);
}

long plugin_compares(void)
{
	first_seen = first_seen ? first_seen : way;
	return first_seen == way && pointer == way;
}
#else
long plugin_way(void)
{
	return way(0);
}
#endif

long plugin_name(void)
{
	return NAME;
}

long plugin_variable(void)
{
	return variable;
}

static long name_of(void *handle)
{
	long (*name)(void) = handle ? (long (*)(void))dlsym(handle, "plugin_name") : NULL;
	long result = name ? name() : -1;
	if (handle)
		dlclose(handle);
	return result;
}

long plugin_open(void)
{
	return name_of(dlopen("inner.so", RTLD_NOW));
}

long plugin_open_by_tail(void)
{
	return name_of(open_for_me("inner.so"));
}

// Only this library's own scope has it.
long plugin_find(void)
{
	long (*found)(void) = (long (*)(void))dlsym(RTLD_DEFAULT, "plugin_way");
	return found ? found() : -1;
}
