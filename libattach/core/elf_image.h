// An ELF object as it is mapped in a process. Nothing here needs its file.
#pragma once

#include <elf.h>

#include "libattach/core/reader.h"

#define ELF_MAX_SEGMENTS 48
#define BUILD_ID_TEXT_SIZE 129

struct elf_segments {
	uint64_t bias;
	size_t count;
	Elf64_Phdr headers[ELF_MAX_SEGMENTS];
};

bool elf_segments_read(const struct reader *reader, uint64_t bias, uint64_t phdr, size_t count,
		       struct elf_segments *ret);
// From the address of the ELF header.
bool elf_segments_read_at(const struct reader *reader, uint64_t base, struct elf_segments *ret);
const Elf64_Phdr *elf_segment_find(const struct elf_segments *segments, uint32_t type);
// The loaded segment that holds `address`, or NULL.
const Elf64_Phdr *elf_segment_holding(const struct elf_segments *segments, uint64_t address);
// Whether the bytes lie in one loaded segment that has all of the PF_* `rights`.
bool elf_segments_hold(const struct elf_segments *segments, uint64_t address, size_t size,
		       uint32_t rights);
void elf_segments_span(const struct elf_segments *segments, uint64_t *start_ret, uint64_t *end_ret);

// The most whole pages that lie between two loaded segments, or zeros. The kernel leaves those of
// the loader unmapped: nearly 2 MiB in an older glibc, where other libraries and mappings then go.
struct elf_gap {
	uint64_t start, end;
};
struct elf_gap elf_segments_gap(const struct elf_segments *segments);

static inline bool elf_span_holds(uint64_t start, uint64_t end, struct elf_gap gap,
				  uint64_t address)
{
	return address >= start && address < end && (address < gap.start || address >= gap.end);
}

// Offers a copy of the content of each such note, and its address, until one is accepted.
typedef bool elf_note_filter(void *context, uint64_t address, const void *content, size_t size);
bool elf_note_search(const struct reader *reader, const struct elf_segments *segments,
		     const char *owner, uint32_t type, elf_note_filter *accept, void *context);
// Copies the start of a note's content and returns its whole size, or 0 if there is no such note.
size_t elf_note_read(const struct reader *reader, const struct elf_segments *segments,
		     const char *owner, uint32_t type, void *buffer, size_t size);
bool elf_build_id(const struct reader *reader, const struct elf_segments *segments,
		  char ret[BUILD_ID_TEXT_SIZE]);

// The dynamic section, with addresses made absolute. What it lacks is 0.
struct elf_dynamic {
	uint64_t bias;
	uint64_t strings, symbols, gnu_hash, sysv_hash, versions, version_definitions,
		version_needs;
	uint64_t soname, debug, plt_got, fini;
	uint64_t relocations, relocations_size, relative_count;
	uint64_t plt_relocations, plt_relocations_size;
};

bool elf_dynamic_read(const struct reader *reader, uint64_t bias, uint64_t address,
		      struct elf_dynamic *ret);

// An entry of the dynamic symbol table.
struct elf_symbol {
	Elf64_Sym entry;
	uint16_t version; // An index. Up to VER_NDX_GLOBAL, it has none.
	bool hidden;	  // It is not the default version.
};

bool elf_symbol_read(const struct reader *reader, const struct elf_dynamic *dynamic, uint64_t index,
		     struct elf_symbol *ret);

// Offers each hashed symbol of that name, in the loader's order, until one is accepted.
typedef bool elf_symbol_filter(void *context, const struct elf_symbol *symbol);
bool elf_symbol_search(const struct reader *reader, const struct elf_dynamic *dynamic,
		       const char *name, elf_symbol_filter *accept, void *context);

// The address of the default version of a symbol that the object defines, or 0. Indirect functions
// and TLS have no plain address and are not found. `size_ret` may be NULL.
uint64_t elf_symbol_find(const struct reader *reader, const struct elf_dynamic *dynamic,
			 const char *name, uint64_t *size_ret);

// Offers the name of each version that the object defines, oldest first, until one is accepted.
typedef bool elf_version_filter(void *context, uint64_t name_address);
bool elf_version_search(const struct reader *reader, const struct elf_dynamic *dynamic,
			elf_version_filter *accept, void *context);
bool elf_defines_version(const struct reader *reader, const struct elf_dynamic *dynamic,
			 const char *version);
