// The file of a loaded library, for the parts of it that are not loaded.
#pragma once

#include "agent/loader/libraries.h"

#define LIBRARY_FILE_IS_GONE "its file has been replaced, or is out of reach"

struct library_file {
	struct reader reader; // Its addresses are offsets.
	const unsigned char *bytes;
	size_t size;
	struct elf_segments segments; // Of the loaded library.
};

// Whether it is the program's own, and came from a file.
bool library_has_file(const struct library *library);

// Returns false if the file is out of reach, or is no longer the one that was loaded. No descriptor
// stays open. The caller holds the loader's lock.
bool library_file_open(struct library_file *file, const struct library *library);
void library_file_close(struct library_file *file);

// NULL if they are not all in the file.
const void *library_file_bytes(const struct library_file *file, uint64_t offset, uint64_t size);
// The same, for what was loaded at that address.
const void *library_file_loaded_at(const struct library_file *file, uint64_t address,
				   uint64_t size);

bool library_file_has_section(const struct library_file *file, const char *name);

// Visits what it defines, from its full symbol table if it has one, until the visitor returns true.
typedef bool library_symbol_visitor(void *context, const char *name, const Elf64_Sym *symbol);
void library_file_symbols(const struct library_file *file, library_symbol_visitor *visit,
			  void *context);
