#include "libattach/symbols/modules.h"

#include <string.h>

#include "libattach/symbols/module_elf.h"
#include "proto/macros.h"

static int find_elf(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
		    char **file_name, Elf **elf_ret)
{
	struct modules *modules = *user_data;
	const struct library *library = loader_library_at(modules->loader, base);
	*elf_ret = library ? module_elf_open(modules->loader->process, library) : NULL;
	return -1;
}

// Separate debug files hold nothing that we need, and looking for them could reach the network.
static int find_no_debuginfo(Dwfl_Module *module, void **user_data, const char *name,
			     Dwarf_Addr base, const char *file_name, const char *debuglink,
			     GElf_Word crc, char **debuginfo_name)
{
	return -1;
}

struct latt_error *modules_init(struct modules *modules, struct loader *loader)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = find_elf,
						  .find_debuginfo = find_no_debuginfo };
	*modules = (struct modules){ loader, dwfl_begin(&callbacks) };
	return modules->dwfl ? NULL : error_no_memory();
}

void modules_deinit(struct modules *modules)
{
	dwfl_end(modules->dwfl);
	modules->dwfl = NULL;
}

Dwfl_Module *modules_at(struct modules *modules, uint64_t address)
{
	const struct library *library = loader_library_at(modules->loader, address);
	if (!library)
		return NULL;
	// Reporting a module again just finds it.
	dwfl_report_begin_add(modules->dwfl);
	Dwfl_Module *module = dwfl_report_module(modules->dwfl, library->path ? library->path : "",
						 library->start, library->end);
	dwfl_report_end(modules->dwfl, NULL, NULL);
	void **user_data;
	if (module && dwfl_module_info(module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL))
		*user_data = modules;
	return module;
}

const char *modules_function_name(struct modules *modules, uint64_t address)
{
	Dwfl_Module *module = modules_at(modules, address);
	GElf_Off offset;
	GElf_Sym symbol;
	const char *name =
		module ? dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL)
		       : NULL;
	// libdwfl falls back on the nearest label before, which in a stripped file is a wrong name.
	return name && (offset == 0 || offset < symbol.st_size) ? name : NULL;
}

void modules_find_symbols(struct modules *modules, const struct library *library,
			  const struct wanted_symbol *wanted, size_t count)
{
	Dwfl_Module *module = modules_at(modules, library->entry.dynamic);
	int symbol_count = module ? dwfl_module_getsymtab(module) : 0;
	for (int i = 1; i < symbol_count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
		FOR_EACH (each, wanted, name && symbol.st_shndx != SHN_UNDEF ? count : 0)
			if (strcmp(name, each->name) == 0)
				*each->address = address;
	}
}
