// A library whose constructor opens a plugin by its bare name.
#include <dlfcn.h>
#include <stddef.h>

int plugin_constructed;

__attribute__((constructor)) static void construct(void)
{
	plugin_constructed = dlopen("plugin.so", RTLD_NOW) != NULL;
}
