// An auditor that puts a function of its own in front of way(), and watches each call of that.
#include <link.h>
#include <string.h>

static long (*real_way)(long);

static long own_way(long so_far)
{
	return real_way(so_far * 10 + 3);
}

unsigned int la_version(unsigned int version)
{
	return version;
}

unsigned int la_objopen(struct link_map *map, Lmid_t namespace_id, uintptr_t *cookie)
{
	return LA_FLG_BINDTO | LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned int index, uintptr_t *from, uintptr_t *to,
		       unsigned int *flags, const char *name)
{
	if (strcmp(name, "way") != 0)
		return symbol->st_value;
	real_way = (long (*)(long))symbol->st_value;
	return (uintptr_t)own_way;
}

#ifdef WATCHES_CALLS
Elf64_Addr la_x86_64_gnu_pltenter(Elf64_Sym *symbol, unsigned int index, uintptr_t *from,
				  uintptr_t *to, La_x86_64_regs *registers, unsigned int *flags,
				  const char *name, long *frame_size)
{
	if (strcmp(name, "way") == 0)
		registers->lr_rdi = registers->lr_rdi * 10 + 2;
	return symbol->st_value;
}
#endif
