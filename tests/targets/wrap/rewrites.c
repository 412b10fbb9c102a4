// Wraps way() by rewriting the program's slot for it, as GOTCHA does.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "callee.h"
#include "target.h"

long rewrite(void), rewrite_back(void), rewrite_on_sight(void), await_rewrite(void);

static long (*next)(long);

static long wrapper(long so_far)
{
	return next(so_far * 10 + 5);
}

static void **find_slot(void)
{
	const struct link_map *program = dlopen(NULL, RTLD_NOW);
	ElfW(Addr) entries[DT_NUM] = { 0 };
	for (const ElfW(Dyn) *entry = program->l_ld; entry->d_tag; entry++)
		if (entry->d_tag < DT_NUM)
			entries[entry->d_tag] = entry->d_un.d_ptr;
	const ElfW(Rela) *relocation = (const ElfW(Rela) *)entries[DT_JMPREL];
	const ElfW(Sym) *symbols = (const ElfW(Sym) *)entries[DT_SYMTAB];
	const char *names = (const char *)entries[DT_STRTAB];
	CHECK(relocation && symbols && names);
	while (strcmp(names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, "way") != 0)
		relocation++;
	return (void **)(program->l_addr + relocation->r_offset);
}

long rewrite(void)
{
	next = (long (*)(long))dlsym(RTLD_DEFAULT, "way");
	*find_slot() = (void *)wrapper;
	return 0;
}

long rewrite_back(void)
{
	*find_slot() = (void *)next;
	return 0;
}

static pthread_t watcher;
static void *volatile *watched, *lazy_stub;

static void *put_back(void *unused)
{
	while (*watched == lazy_stub || *watched == (void *)next)
		usleep(200);
	*watched = (void *)next;
	return NULL;
}

// Binds the lazy slot as the loader would, once someone else has taken it.
long rewrite_on_sight(void)
{
	next = (long (*)(long))dlsym(RTLD_DEFAULT, "way");
	watched = find_slot();
	lazy_stub = *watched;
	return pthread_create(&watcher, NULL, put_back, NULL);
}

long await_rewrite(void)
{
	return pthread_join(watcher, NULL);
}
