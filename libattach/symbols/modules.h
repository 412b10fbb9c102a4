// A process's libraries in libdwfl, each reported only when it is first needed.
#pragma once

#include <elfutils/libdwfl.h>

#include "libattach/loader/loader.h"
#include "libattach/symbols/debug_file.h"

struct modules {
	struct loader *loader;
	Dwfl *dwfl;
	struct module **each; // In the order of the loader's libraries.
	size_t count;

	// Off at first. A look-up that has been made is not made again.
	bool use_debug_files;	      // Look for separate debug files.
	int64_t download_deadline_ns; // Ask debuginfod until then, if DEBUGINFOD_URLS is set.
	bool shares; // Use what other targets have read of the same files. No module_dwarf() then.
};

// One library. What it says is read when first asked for, and is valid as long as its `modules`.
struct module {
	struct modules *modules;
	const struct library *library;
	Dwfl_Module *dwfl;
	const char *fault; // Why debug information that it ought to have is unusable; or NULL.

	bool sought_debug_file, sought_download, lent_debug_file, sought_dwarf;
	struct symbol_file *file; // For its own ELF.
	struct debug_file debug;
	struct symbol_file *unshared;	// One of those two again, where it could not be shared.
	struct symbol_file *with_dwarf; // One of those three, or NULL.
	const struct symbol_table *symbols;
};

// The loader's libraries must stay as they are for as long as this is in use.
struct latt_error *modules_init(struct modules *modules, struct loader *loader);
void modules_deinit(struct modules *modules);

// NULL if no library holds the address, or memory ran out.
struct module *modules_at(struct modules *modules, uint64_t address);
struct module *modules_of(struct modules *modules, const struct library *library);

// The mapped build's own ELF, or NULL.
Elf *module_elf(struct module *module);

// From .symtab, a debug file, MiniDebugInfo or the dynamic symbols: the best that there is.
const struct symbol_table *module_symbols(struct module *module);
// These three take and give addresses in the process, where the table has those of the file.
const struct symbol *module_symbol_at(struct module *module, uint64_t address);
uint64_t module_symbol_address(const struct module *module, const struct symbol *symbol);
// As source_find(). Damage becomes the module's `fault`.
size_t module_find_source(struct module *module, uint64_t address,
			  struct source_place ret[SOURCE_MAX_PLACES]);

// NULL if it has none. Add the library's bias to its addresses. Do not ask libdw for the split half
// of a skeleton unit: it would open a path of the target's choosing.
Dwarf *module_dwarf(struct module *module);
// Whether there is any to read, which is much quicker to learn.
bool module_has_dwarf(struct module *module);
// Begins to read it in the background, if it is slow work and a CPU is free.
void module_prepare_dwarf(struct module *module);
// From now on it is taken to have none.
void module_forgo_dwarf(struct module *module);

// The function that holds the address, or NULL. It is valid as long as `modules`.
const struct symbol *module_function_at(struct module *module, uint64_t address);
const char *modules_function_name(struct modules *modules, uint64_t address);

// Looks up several names at once in a library's full symbol table. Those it lacks stay as they are.
struct wanted_symbol {
	const char *name;
	uint64_t *address;
};
void modules_find_symbols(struct modules *modules, const struct library *library,
			  const struct wanted_symbol *wanted, size_t count);
