// An LD_AUDIT library that asks for every binding, and prints each one's name.
#include <link.h>
#include <stdio.h>

unsigned la_version(unsigned version)
{
	dprintf(1, "started\n");
	return 1;
}

unsigned la_objopen(struct link_map *library, Lmid_t id, uintptr_t *cookie)
{
	return LA_FLG_BINDTO | LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to,
		       unsigned *flags, const char *name)
{
	dprintf(1, "%s\n", name);
	return symbol->st_value;
}
