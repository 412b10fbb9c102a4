#include "libattach/core/relocations.h"

#include "proto/macros.h"

#define BATCH 32
#define MAX_VERSION_STEPS 4096
#define OLDEST_VERSION 2 // The index of the first one that an object defines, after its own name.

struct walk {
	const struct reader *reader;
	const struct elf_dynamic *dynamic;
	relocation_visitor *visit;
	void *context;
};

static enum walk_result visit_entry(const struct walk *walk, const Elf64_Rela *entry,
				    uint64_t index, bool in_plt)
{
	if (!ELF64_R_SYM(entry->r_info))
		return WALK_DONE;
	struct relocation relocation = { .slot = walk->dynamic->bias + entry->r_offset,
					 .type = ELF64_R_TYPE(entry->r_info),
					 .index = (uint32_t)index,
					 .in_plt = in_plt,
					 .addend = entry->r_addend };
	if (!elf_symbol_read(walk->reader, walk->dynamic, ELF64_R_SYM(entry->r_info),
			     &relocation.symbol))
		return WALK_UNREADABLE;
	relocation.name = walk->dynamic->strings + relocation.symbol.entry.st_name;
	return walk->visit(walk->context, &relocation) ? WALK_DONE : WALK_STOPPED;
}

static enum walk_result walk_table(const struct walk *walk, uint64_t table, uint64_t size,
				   uint64_t first, bool in_plt)
{
	uint64_t end = table ? size / sizeof(Elf64_Rela) : 0;
	if (end > MAX_RELOCATIONS)
		return WALK_TOO_LONG;
	for (uint64_t at = first; at < end; at += BATCH) {
		Elf64_Rela batch[BATCH];
		size_t count = LESSER(end - at, BATCH);
		if (!read_bytes(walk->reader, table + at * sizeof(*batch), batch,
				count * sizeof(*batch)))
			return WALK_UNREADABLE;
		FOR_EACH (entry, batch, count) {
			enum walk_result result =
				visit_entry(walk, entry, at + (entry - batch), in_plt);
			if (result)
				return result;
		}
	}
	return WALK_DONE;
}

enum walk_result relocations_walk(const struct reader *reader, const struct elf_dynamic *dynamic,
				  relocation_visitor *visit, void *context)
{
	struct walk walk = { reader, dynamic, visit, context };
	// Some linkers count the PLT's relocations into the main table's size as well.
	uint64_t size = dynamic->relocations_size;
	if (dynamic->plt_relocations - dynamic->relocations < size)
		size = dynamic->plt_relocations - dynamic->relocations;
	enum walk_result result =
		walk_table(&walk, dynamic->relocations, size, dynamic->relative_count, false);
	return result ? result
		      : walk_table(&walk, dynamic->plt_relocations, dynamic->plt_relocations_size,
				   0, true);
}

static uint32_t defined_version(const struct reader *reader, uint64_t at, uint16_t index)
{
	for (int steps = 0; at && steps < MAX_VERSION_STEPS; steps++) {
		Elf64_Verdef definition;
		Elf64_Verdaux name;
		if (!READ_VALUE(reader, at, &definition))
			break;
		if (definition.vd_ndx == index)
			return READ_VALUE(reader, at + definition.vd_aux, &name) ? name.vda_name
										 : 0;
		at = definition.vd_next ? at + definition.vd_next : 0;
	}
	return 0;
}

static uint32_t needed_version(const struct reader *reader, uint64_t at, uint16_t index)
{
	int steps = 0;
	for (Elf64_Verneed file; at && READ_VALUE(reader, at, &file);
	     at = file.vn_next ? at + file.vn_next : 0) {
		Elf64_Vernaux need = { .vna_next = file.vn_aux };
		uint64_t next = at;
		do {
			next += need.vna_next;
			if (++steps > MAX_VERSION_STEPS || !READ_VALUE(reader, next, &need))
				return 0;
			if (need.vna_other == index)
				return need.vna_name;
		} while (need.vna_next);
	}
	return 0;
}

uint64_t relocations_version_name(const struct reader *reader, const struct elf_dynamic *dynamic,
				  const struct elf_symbol *symbol)
{
	if (symbol->version <= VER_NDX_GLOBAL)
		return 0;
	// The copy of a library's variable is defined in the program, with a version that it needs.
	uint32_t name =
		symbol->entry.st_shndx == SHN_UNDEF
			? 0
			: defined_version(reader, dynamic->version_definitions, symbol->version);
	if (!name)
		name = needed_version(reader, dynamic->version_needs, symbol->version);
	return name ? dynamic->strings + name : 0;
}

struct reference {
	const struct reader *reader;
	const struct elf_dynamic *dynamic;
	const char *version;
	bool is_call;
	bool found;
	struct elf_symbol *definition;
};

static bool is_offered(const Elf64_Sym *entry, bool is_call)
{
	if (ELF64_ST_BIND(entry->st_info) == STB_LOCAL)
		return false;
	return entry->st_shndx != SHN_UNDEF || (entry->st_value && !is_call);
}

// A reference with a version takes that version, or a definition that has none. One without is from
// before there were versions, so it takes the oldest, and failing that the default.
static bool consider(void *context, const struct elf_symbol *symbol)
{
	struct reference *reference = context;
	if (!is_offered(&symbol->entry, reference->is_call))
		return false;
	bool exact = symbol->version <= OLDEST_VERSION;
	if (reference->version) {
		uint64_t name =
			relocations_version_name(reference->reader, reference->dynamic, symbol);
		exact = name ? read_string_equals(reference->reader, name, reference->version)
			     : !symbol->hidden;
	}
	if (exact || (!reference->version && !symbol->hidden)) {
		*reference->definition = *symbol;
		reference->found = true;
	}
	return exact;
}

bool relocations_find_definition(const struct reader *reader, const struct elf_dynamic *dynamic,
				 const char *name, const char *version, bool is_call,
				 struct elf_symbol *ret)
{
	struct reference reference = { reader, dynamic, version, is_call, .definition = ret };
	elf_symbol_search(reader, dynamic, name, consider, &reference);
	return reference.found;
}
