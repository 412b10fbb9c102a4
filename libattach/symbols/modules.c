#include "libattach/symbols/modules.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "libattach/base/scope.h"
#include "libattach/symbols/module_elf.h"
#include "proto/macros.h"

static int find_elf(Dwfl_Module *dwfl_module, void **user_data, const char *name, Dwarf_Addr base,
		    char **file_name, Elf **elf_ret)
{
	const struct module *module = *user_data;
	*elf_ret = module_elf_open(module->modules->loader->process, module->library);
	return -1;
}

static Elf *separate_elf(struct module *module);

// We read debug files ourselves, since libdwfl would keep a descriptor for each. It gets a copy of
// one only if it has to unwind by that. Asked again, it wants a dwz file, which holds no rules.
static int find_debuginfo(Dwfl_Module *dwfl_module, void **user_data, const char *name,
			  Dwarf_Addr base, const char *file_name, const char *debuglink,
			  GElf_Word crc, char **debuginfo_name)
{
	struct module *module = *user_data;
	Elf *elf = module->lent_debug_file ? NULL : separate_elf(module);
	module->lent_debug_file = true;
	if (!module_elf_section(elf, ".debug_frame"))
		return -1;
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	AUTO_CLOSE int copy = memfd_create("lateattach-rules", MFD_CLOEXEC);
	return write(copy, bytes, size) == (ssize_t)size ? take_fd(&copy) : -1;
}

struct latt_error *modules_init(struct modules *modules, struct loader *loader)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = find_elf,
						  .find_debuginfo = find_debuginfo };
	*modules = (struct modules){ .loader = loader,
				     .dwfl = dwfl_begin(&callbacks),
				     .each = calloc(loader->count + 1, sizeof(struct module *)) };
	if (!modules->dwfl || !modules->each)
		return error_no_memory();
	modules->count = loader->count;
	return NULL;
}

static void module_destroy(struct module *module)
{
	if (!module)
		return;
	symbol_table_deinit(&module->symbols);
	dwarf_end(module->dwarf);
	dwarf_end(module->shared_dwarf);
	dwarf_image_destroy(module->image);
	debug_file_deinit(&module->debug);
	debug_file_deinit(&module->shared_debug);
	free(module);
}

void modules_deinit(struct modules *modules)
{
	FOR_EACH (module, modules->each, modules->count)
		module_destroy(*module);
	free(modules->each);
	dwfl_end(modules->dwfl);
	*modules = (struct modules){ 0 };
}

static struct module *module_create(struct modules *modules, const struct library *library)
{
	// libdwfl takes no module inside another. All of the loader's code comes before its gap.
	bool has_guests = library->gap.start && library->entry.bias == modules->loader->rtld.bias;
	uint64_t end = has_guests ? library->gap.start : library->end;
	dwfl_report_begin_add(modules->dwfl);
	Dwfl_Module *reported = dwfl_report_module(
		modules->dwfl, library->path ? library->path : "", library->start, end);
	dwfl_report_end(modules->dwfl, NULL, NULL);
	struct module *module = reported ? malloc(sizeof(*module)) : NULL;
	if (!module)
		return NULL;
	*module = (struct module){ modules, library, reported };
	void **user_data;
	dwfl_module_info(reported, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
	*user_data = module;
	return module;
}

struct module *modules_at(struct modules *modules, uint64_t address)
{
	const struct library *library = loader_library_at(modules->loader, address);
	size_t index = library ? (size_t)(library - modules->loader->libraries) : SIZE_MAX;
	if (index >= modules->count)
		return NULL;
	if (!modules->each[index])
		modules->each[index] = module_create(modules, library);
	return modules->each[index];
}

struct module *modules_of(struct modules *modules, const struct library *library)
{
	return modules_at(modules,
			  library->entry.dynamic ? library->entry.dynamic : library->entry.phdr);
}

Elf *module_elf(struct module *module)
{
	Dwarf_Addr bias;
	return dwfl_module_getelf(module->dwfl, &bias);
}

static struct debug_search search_for(struct module *module)
{
	return (struct debug_search){ module->modules->loader->process, module->library,
				      module->modules->download_deadline_ns, &module->fault };
}

static Elf *separate_elf(struct module *module)
{
	const struct debug_search search = search_for(module);
	if (!module->modules->use_debug_files || !module_elf(module))
		return NULL;
	if (!module->sought_debug_file)
		module->debug = debug_file_find(&search, module_elf(module));
	module->sought_debug_file = true;
	if (!module->debug.elf && !module->sought_download && search.download_deadline_ns) {
		module->debug = debug_file_download(&search, module_elf(module));
		module->sought_download = true;
	}
	return module->debug.elf;
}

const struct symbol_table *module_symbols(struct module *module)
{
	if (module->read_symbols)
		return &module->symbols;
	module->read_symbols = true;
	uint64_t bias = module->library->entry.bias;
	if (module_elf_section(module_elf(module), ".symtab") ||
	    !symbol_table_read_file(&module->symbols, separate_elf(module), bias))
		symbol_table_read_module(&module->symbols, module->dwfl, bias);
	return &module->symbols;
}

static bool has_dwarf(Elf *elf)
{
	return module_elf_section(elf, ".debug_info") || module_elf_section(elf, ".zdebug_info");
}

// dwz moves what several files have in common to one more. Unless we supply that, libdw opens
// whatever path the target's file names.
static bool join_shared_dwarf(struct module *module)
{
	const char *name;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(module->dwarf, &name, &id);
	if (size <= 0)
		return true;
	struct debug_search search = search_for(module);
	module->shared_debug = debug_file_find_shared(&search, module->debug.path, name,
						      (struct build_id){ id, (size_t)size });
	Elf *elf = module->shared_debug.elf;
	if (elf && !module_elf_section(elf, ".gnu_debugaltlink"))
		module->shared_dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	dwarf_setalt(module->dwarf, module->shared_dwarf);
	return module->shared_dwarf;
}

static Elf *elf_with_dwarf(struct module *module)
{
	Elf *elf = has_dwarf(module_elf(module)) ? module_elf(module) : separate_elf(module);
	return has_dwarf(elf) ? elf : NULL;
}

bool module_has_dwarf(struct module *module)
{
	return elf_with_dwarf(module);
}

void module_prepare_dwarf(struct module *module)
{
	Elf *elf = module->image || module->read_dwarf ? NULL : elf_with_dwarf(module);
	if (elf)
		module->image = dwarf_image_create(elf, true);
}

Dwarf *module_dwarf(struct module *module)
{
	if (module->read_dwarf)
		return module->dwarf;
	module->read_dwarf = true;
	Elf *elf = elf_with_dwarf(module);
	if (!elf)
		return NULL;
	if (!module->image)
		module->image = dwarf_image_create(elf, false);
	if (module->image)
		elf = dwarf_image_finish(module->image);
	module->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!module->dwarf) {
		module->fault = MODULE_DAMAGED_DWARF;
	} else if (!join_shared_dwarf(module)) {
		module->fault = "the dwz file that its DWARF refers to is missing";
		dwarf_end(module->dwarf);
		module->dwarf = NULL;
	}
	return module->dwarf;
}

// Assembly often gives a function no size, as glibc 2.17 does _start. The unwind index knows it.
const struct symbol *module_function_at(struct module *module, uint64_t address)
{
	const struct symbol *symbol = symbol_table_at(module_symbols(module), address);
	if (symbol)
		return symbol;
	symbol = symbol_table_before(&module->symbols, address);
	const struct reader *reader = &module->modules->loader->process->reader;
	struct elf_segments segments;
	uint64_t start, end;
	return symbol && !symbol->size &&
			       link_entry_segments(reader, &module->library->entry, &segments) &&
			       module_function_range(reader, &segments, address, &start, &end) &&
			       start == symbol->address
		       ? symbol
		       : NULL;
}

const char *modules_function_name(struct modules *modules, uint64_t address)
{
	struct module *module = modules_at(modules, address);
	const struct symbol *symbol = module ? module_function_at(module, address) : NULL;
	return symbol ? symbol->name : NULL;
}

void modules_find_symbols(struct modules *modules, const struct library *library,
			  const struct wanted_symbol *wanted, size_t count)
{
	const struct module *module = modules_of(modules, library);
	int symbol_count = module ? dwfl_module_getsymtab(module->dwfl) : 0;
	for (int i = 1; i < symbol_count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		const char *name = dwfl_module_getsym_info(module->dwfl, i, &symbol, &address, NULL,
							   NULL, NULL);
		FOR_EACH (each, wanted, name && symbol.st_shndx != SHN_UNDEF ? count : 0)
			if (strcmp(name, each->name) == 0)
				*each->address = address;
	}
}
