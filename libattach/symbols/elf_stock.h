// Mapped ELF files that one target after another can use, each having one to itself meanwhile.
// Mapping a file, faulting it in and unmapping it is much of the work for a small process.
#pragma once

#include <libelf.h>

// As module_elf_from(). With a NULL `borrower` the file is mapped afresh.
Elf *elf_stock_borrow(int fd, const void *borrower);
// To be called once the borrower has ended each one that it got.
void elf_stock_return(const void *borrower);
