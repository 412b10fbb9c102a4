// The ELF of a mapped library: the build that is mapped, whatever is at its path now.
#pragma once

#include <libelf.h>

#include "libattach/loader/loader.h"

// From its file if that is in reach; else from the process's memory, which has the dynamic symbols
// and the unwind tables. Returns NULL if neither works. The result holds no descriptor. `*fd_ret`
// is set to that of the file, to be closed, or to -1. `borrower` is as for elf_stock_borrow().
Elf *module_elf_open(struct latt_process *process, const struct library *library,
		     const void *borrower, int *fd_ret);

// Closes the descriptor, which may be -1. Returns NULL unless it is an ELF file.
Elf *module_elf_of(int fd);
// Likewise, but the descriptor stays open.
Elf *module_elf_from(int fd);

struct build_id {
	const unsigned char *bytes;
	size_t size;
};

// Returns `elf` if it has that id; else ends it and returns NULL.
Elf *module_elf_if_build(Elf *elf, struct build_id id);

// NULL if `elf` is NULL, or has no such section with content.
Elf_Scn *module_elf_section(Elf *elf, const char *name);
// NULL if it has no content.
const char *module_elf_section_name(Elf *elf, Elf_Scn *section);

// The function that holds `address`, by the library's unwind index; so also in a stripped one.
bool module_function_range(const struct reader *reader, const struct elf_segments *segments,
			   uint64_t address, uint64_t *start_ret, uint64_t *end_ret);
