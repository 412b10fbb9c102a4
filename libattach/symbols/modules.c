#include "libattach/symbols/modules.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "libattach/base/scope.h"
#include "libattach/symbols/dwz_link.h"
#include "libattach/symbols/elf_stock.h"
#include "libattach/symbols/module_elf.h"
#include "proto/macros.h"

static const void *borrower_of(const struct module *module)
{
	return module->modules->shares ? module->modules : NULL;
}

static int find_elf(Dwfl_Module *dwfl_module, void **user_data, const char *name, Dwarf_Addr base,
		    char **file_name, Elf **elf_ret)
{
	struct module *module = *user_data;
	AUTO_CLOSE int fd = -1;
	*elf_ret = module_elf_open(module->modules->loader->process, module->library,
				   borrower_of(module), &fd);
	module->file = symbol_file_get(*elf_ret, module->modules->shares ? fd : -1);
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
	symbol_file_put(module->unshared);
	symbol_file_put(module->file);
	debug_file_deinit(&module->debug);
	free(module);
}

void modules_deinit(struct modules *modules)
{
	FOR_EACH (module, modules->each, modules->count)
		module_destroy(*module);
	free(modules->each);
	dwfl_end(modules->dwfl);
	if (modules->shares)
		elf_stock_return(modules);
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
				      module->modules->download_deadline_ns, &module->fault,
				      borrower_of(module) };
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
	static const struct symbol_table none;
	if (module->symbols)
		return module->symbols;
	if (!module_elf_section(module_elf(module), ".symtab") && separate_elf(module))
		module->symbols = symbol_file_symbols(module->debug.file, NULL);
	if (!module->symbols)
		module->symbols = symbol_file_symbols(module->file, module->dwfl) ?: &none;
	return module->symbols;
}

const struct symbol *module_symbol_at(struct module *module, uint64_t address)
{
	return symbol_table_at(module_symbols(module), address - module->library->entry.bias);
}

uint64_t module_symbol_address(const struct module *module, const struct symbol *symbol)
{
	return symbol->address + (symbol->type == STT_TLS ? 0 : module->library->entry.bias);
}

static bool has_dwarf(Elf *elf)
{
	return module_elf_section(elf, ".debug_info") || module_elf_section(elf, ".zdebug_info");
}

// Returns where the module keeps that file, or NULL if there is none.
static struct symbol_file **file_with_dwarf(struct module *module)
{
	struct symbol_file **file = has_dwarf(module_elf(module))     ? &module->file
				    : has_dwarf(separate_elf(module)) ? &module->debug.file
								      : NULL;
	return file && *file ? file : NULL;
}

bool module_has_dwarf(struct module *module)
{
	return file_with_dwarf(module);
}

void module_prepare_dwarf(struct module *module)
{
	struct symbol_file **file = file_with_dwarf(module);
	if (file)
		symbol_file_prepare_dwarf(*file);
}

void module_forgo_dwarf(struct module *module)
{
	module->sought_dwarf = true;
	module->with_dwarf = NULL;
}

static struct debug_file find_dwz_file(struct module *module, Elf *elf)
{
	struct dwz_link link = dwz_link_read(elf);
	if (!link.leads_on || !link.path)
		return (struct debug_file){ 0 };
	struct debug_search search = search_for(module);
	search.is_for_keeps = true;
	struct debug_file dwz =
		debug_file_find_shared(&search, module->debug.path, link.path, link.id);
	// libdw would follow that link by itself.
	if (!dwz_link_read(dwz.elf).leads_on)
		return dwz;
	debug_file_deinit(&dwz);
	return (struct debug_file){ 0 };
}

// Another target may have found another dwz file for the same DWARF. We then read that afresh.
static struct symbol_file *find_dwarf(struct module *module)
{
	struct symbol_file **file = module->sought_dwarf ? NULL : file_with_dwarf(module);
	module->sought_dwarf = true;
	if (!file)
		return module->with_dwarf;
	Elf *elf = file == &module->file ? module_elf(module) : module->debug.elf;
	struct debug_file dwz = find_dwz_file(module, elf);
	module->with_dwarf = *file;
	if (!symbol_file_pair(*file, &dwz.file, &dwz.elf)) {
		module->with_dwarf = module->unshared = symbol_file_get(elf, -1);
		if (module->unshared)
			symbol_file_pair(module->unshared, &dwz.file, &dwz.elf);
	}
	debug_file_deinit(&dwz);
	return module->with_dwarf;
}

Dwarf *module_dwarf(struct module *module)
{
	struct symbol_file *file = find_dwarf(module);
	Dwarf *dwarf = file ? symbol_file_dwarf(file) : NULL;
	if (file && file->fault)
		module->fault = file->fault;
	return dwarf;
}

size_t module_find_source(struct module *module, uint64_t address,
			  struct source_place ret[SOURCE_MAX_PLACES])
{
	struct symbol_file *file = find_dwarf(module);
	if (!file)
		return 0;
	pthread_mutex_lock(&file->lock);
	Dwarf *dwarf = module_dwarf(module);
	size_t count =
		dwarf ? (file->is_shared ? source_recall : source_find)(
				&file->sources, dwarf, address - module->library->entry.bias, ret)
		      : 0;
	if (file->sources.met_damage)
		module->fault = SYMBOL_FILE_DAMAGED;
	pthread_mutex_unlock(&file->lock);
	return count;
}

// Assembly often gives a function no size, as glibc 2.17 does _start. The unwind index knows it.
const struct symbol *module_function_at(struct module *module, uint64_t address)
{
	const struct symbol *symbol = module_symbol_at(module, address);
	if (symbol)
		return symbol;
	symbol = symbol_table_before(module->symbols, address - module->library->entry.bias);
	const struct reader *reader = &module->modules->loader->process->reader;
	struct elf_segments segments;
	uint64_t start, end;
	return symbol && !symbol->size &&
			       link_entry_segments(reader, &module->library->entry, &segments) &&
			       module_function_range(reader, &segments, address, &start, &end) &&
			       start == module_symbol_address(module, symbol)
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
