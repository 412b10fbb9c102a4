// An auditor that serves libraries from a local cache, as Spindle does on a compute node, and
// watches every binding. It calls nothing, so one build suits both a client and a command on
// another glibc.
#include <link.h>

#ifndef CACHE
#define CACHE "/tmp"
#endif

unsigned int la_version(unsigned int version)
{
	return version < LAV_CURRENT ? version : LAV_CURRENT;
}

static int ends_in(const char *path, const char *name)
{
	const char *base = path;
	for (; *path; path++)
		base = *path == '/' ? path + 1 : base;
	while (*name && *name == *base)
		name++, base++;
	return *name == *base;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
	static char *const cached[] = { CACHE "/plugin.so", CACHE "/lateattach-agent.so",
					CACHE "/events.so" };
	for (size_t i = 0; i < sizeof(cached) / sizeof(*cached); i++)
		if (ends_in(name, cached[i] + sizeof(CACHE)))
			return cached[i];
	return (char *)name;
}

unsigned int la_objopen(struct link_map *library, Lmid_t namespace_id, uintptr_t *cookie)
{
	return LA_FLG_BINDTO | LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned int index, uintptr_t *from, uintptr_t *to,
		       unsigned int *flags, const char *name)
{
	return symbol->st_value;
}
