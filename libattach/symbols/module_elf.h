// The ELF of a mapped library: the build that is mapped, whatever is at its path now.
#pragma once

#include <libelf.h>

#include "libattach/loader/loader.h"

// From its file if that is in reach; else from the process's memory, which has the dynamic symbols
// and the unwind tables. Returns NULL if neither works. The result holds no descriptor.
Elf *module_elf_open(struct latt_process *process, const struct library *library);

// The function that holds `address`, by the library's unwind index; so also in a stripped one.
bool module_function_range(const struct reader *reader, const struct elf_segments *segments,
			   uint64_t address, uint64_t *start_ret, uint64_t *end_ret);
