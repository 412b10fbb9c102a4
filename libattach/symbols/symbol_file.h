// What is slow to read from one ELF file: its symbols and its DWARF. None of it depends on where a
// process has mapped the file, so targets that have the same build can share it.
//
// A build id is only the file's claim. So each target finds and opens its own file, with the
// caller's rights, and shares only with those that found the very same file or an exact copy.
#pragma once

#include <pthread.h>

#include "libattach/symbols/dwarf_image.h"
#include "libattach/symbols/file_identity.h"
#include "libattach/symbols/source.h"
#include "libattach/symbols/symbol_table.h"

#define SYMBOL_FILE_DAMAGED "its DWARF is damaged"

struct symbol_file {
	bool is_shared;
	struct file_identity identity;
	size_t users;
	struct symbol_file *next; // Among the shared ones, the latest to be wanted first.

	pthread_mutex_t lock; // For all that follows, since libelf and libdw have none.
	Elf *elf;
	const char *fault; // Why its DWARF is unusable, or some of it; or NULL.
	bool read_symbols, read_dwarf, has_partner;
	struct symbol_table symbols;
	struct dwarf_image *image;
	Dwarf *dwarf, *partner_dwarf;
	struct symbol_file *partner; // The dwz file, or NULL. Only its address is of use here,
	Elf *partner_elf;	     // since it may have other partners under other locks.
	struct source_index sources;
};

// For `elf`, which stays the caller's. `fd` is its file, or -1 for one that is not to be shared.
// Returns NULL for NULL, or if memory ran out.
struct symbol_file *symbol_file_get(Elf *elf, int fd);
// A few shared ones are kept for later targets. Accepts NULL.
void symbol_file_put(struct symbol_file *file);

// From .symtab; or, if there is none and `module` is given, from what libdwfl finds in the file.
// NULL if there are none. The table does not change again.
const struct symbol_table *symbol_file_symbols(struct symbol_file *file, Dwfl_Module *module);

// Says which dwz file the DWARF refers to, or with NULLs that it is missing. It takes both, and
// sets them to NULL, unless the file has one already. Returns false if that is another.
bool symbol_file_pair(struct symbol_file *file, struct symbol_file **partner, Elf **partner_elf);
// Begins to read the DWARF in the background, if it is slow work and a CPU is free.
void symbol_file_prepare_dwarf(struct symbol_file *file);
// NULL if it is unusable. If the file is shared, hold its lock from before this until you are done.
Dwarf *symbol_file_dwarf(struct symbol_file *file);
