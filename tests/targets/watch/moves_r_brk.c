// Claims that r_brk is another of the loader's functions, one that the loader does call.
#include <dlfcn.h>
#include <link.h>

#include "target.h"

int main(void)
{
	target_begin();
	for (const Elf64_Dyn *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_DEBUG)
			((struct r_debug *)entry->d_un.d_ptr)->r_brk =
				(Elf64_Addr)dlsym(RTLD_DEFAULT, "_dl_allocate_tls_init");
	puts("ready");
	return getchar();
}
