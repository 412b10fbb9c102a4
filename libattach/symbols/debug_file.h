// Finding a library's separate debug file. It must match by build id, or else by checksum.
#pragma once

#include "libattach/symbols/module_elf.h"
#include "libattach/symbols/symbol_file.h"

// Zeros if none was found.
struct debug_file {
	Elf *elf;
	struct symbol_file *file;
	char *path; // In the target's root; NULL if it came from elsewhere.
};

struct debug_search {
	struct latt_process *process;
	const struct library *library;
	int64_t download_deadline_ns; // 0 keeps debuginfod out.
	const char **fault;	      // Set if a download was cut short.
	const void *borrower;	      // For elf_stock_borrow(). NULL shares nothing.
	bool is_for_keeps;	      // The ELF may outlast the borrower, and so is not borrowed.
};

// By build id in the target's /usr/lib/debug and in ours, or by .gnu_debuglink.
struct debug_file debug_file_find(const struct debug_search *search, Elf *own);
struct debug_file debug_file_download(const struct debug_search *search, Elf *own);

// The dwz file that is called `name` in the file at `referrer`; NULL there means the library.
struct debug_file debug_file_find_shared(const struct debug_search *search, const char *referrer,
					 const char *name, struct build_id id);

void debug_file_deinit(struct debug_file *file);
