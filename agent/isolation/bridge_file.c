#include "agent/isolation/bridge_file.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/own_symbols.h"
#include "cpu.h"
#include "libattach/core/relocations.h"
#include "proto/macros.h"

enum {
	ENTRY_TAG,
	ENTRY_SONAME,
	ENTRY_COUNT = 10
};

struct head {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	// The rest changes after loading, and a watch knows a library by its first bytes.
	_Alignas(CPU_PAGE_SIZE) Elf64_Dyn dynamic[ENTRY_COUNT];
	struct link_map *scope[BRIDGE_BASIC_COUNT];
};

static size_t strings_size(const struct link_entry *library)
{
	const Elf64_Dyn *entry = (const Elf64_Dyn *)library->dynamic;
	while (entry->d_tag != DT_NULL && entry->d_tag != DT_STRSZ)
		entry++;
	return entry->d_un.d_val;
}

static size_t measure_definitions(uint64_t address, size_t *count_ret)
{
	uint64_t end = address;
	*count_ret = 0;
	for (uint64_t at = address; at; ++*count_ret) {
		const Elf64_Verdef *definition = (const Elf64_Verdef *)at;
		uint64_t name = at + definition->vd_aux;
		while (((const Elf64_Verdaux *)name)->vda_next)
			name += ((const Elf64_Verdaux *)name)->vda_next;
		end = GREATER(end, GREATER(name + sizeof(Elf64_Verdaux), at + sizeof(*definition)));
		at = definition->vd_next ? at + definition->vd_next : 0;
	}
	return end - address;
}

static struct bridge_table place(struct bridge_file *file, uint64_t from, size_t size)
{
	struct bridge_table table = { from, ALIGN_UP(file->size, sizeof(uint64_t)), size };
	file->size = table.offset + size;
	return table;
}

bool bridge_file_init(struct bridge_file *file, const struct link_entry *source, const char *soname)
{
	*file = (struct bridge_file){ .soname = soname, .size = sizeof(struct head) };
	const struct elf_dynamic *from = &file->source;
	if (!elf_dynamic_read(&own_memory, source->bias, source->dynamic, &file->source) ||
	    !from->gnu_hash || !from->versions || !from->version_definitions)
		return false;
	size_t hash_size = 0, unused;
	file->symbol_count = own_symbol_count(from, &hash_size);
	file->symbols = place(file, from->symbols, file->symbol_count * sizeof(Elf64_Sym));
	file->hash = place(file, from->gnu_hash, hash_size);
	file->versions = place(file, from->versions, file->symbol_count * sizeof(Elf64_Half));
	file->definitions = place(file, from->version_definitions,
				  measure_definitions(from->version_definitions, &unused));
	file->strings = place(file, from->strings, strings_size(source));
	file->size += strlen(soname) + 1;
	return true;
}

static void write_head(const struct bridge_file *file, struct head *head)
{
	size_t dynamic = offsetof(struct head, dynamic), definition_count;
	measure_definitions(file->definitions.from, &definition_count);
	// clang-format off
	*head = (struct head){
		.header = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT },
			.e_type = ET_DYN, .e_machine = CPU_ELF_MACHINE, .e_version = EV_CURRENT,
			.e_ehsize = sizeof(head->header), .e_phoff = offsetof(struct head, segments),
			.e_phentsize = sizeof(Elf64_Phdr), .e_phnum = ARRAY_SIZE(head->segments),
		},
		.segments = {
			{ PT_LOAD, PF_R | PF_W, 0, 0, 0, file->size, file->size, CPU_PAGE_SIZE },
			{ PT_DYNAMIC, PF_R | PF_W, dynamic, dynamic, dynamic, sizeof(head->dynamic),
			  sizeof(head->dynamic), sizeof(uint64_t) },
			// Without this the loader would make every stack executable.
			{ PT_GNU_STACK, PF_R | PF_W },
		},
		.dynamic = {
			[ENTRY_TAG] = { BRIDGE_TAG },
			// The loader would initialise a library that came with libc's soname.
			[ENTRY_SONAME] = { DT_SONAME, { 0 } },
			{ DT_SYMTAB, { file->symbols.offset } },
			{ DT_GNU_HASH, { file->hash.offset } },
			{ DT_VERSYM, { file->versions.offset } },
			{ DT_VERDEF, { file->definitions.offset } },
			{ DT_VERDEFNUM, { definition_count } },
			{ DT_STRTAB, { file->strings.offset } },
			{ DT_STRSZ, { file->size - file->strings.offset } },
		},
	};
	// clang-format on
}

void bridge_file_write(const struct bridge_file *file, char *memory)
{
	write_head(file, (struct head *)memory);
	const struct bridge_table tables[] = { file->symbols, file->hash, file->versions,
					       file->definitions, file->strings };
	FOR_EACH (table, tables, ARRAY_SIZE(tables))
		memcpy(memory + table->offset, (const void *)table->from, table->size);
	memcpy(memory + file->strings.offset + file->strings.size, file->soname,
	       strlen(file->soname) + 1);
}

// Absolute symbols would be simpler, but before glibc 2.28 the loader adds the bias to those too.
void bridge_file_connect(const struct bridge_file *file, const struct link_map *bridge,
			 bridge_router *route, void *context)
{
	Elf64_Sym *entries = (Elf64_Sym *)(bridge->l_addr + file->symbols.offset);
	for (size_t i = 0; i < file->symbol_count; i++) {
		struct elf_symbol symbol;
		elf_symbol_read(&own_memory, &file->source, i, &symbol);
		if (symbol.entry.st_shndx == SHN_UNDEF || symbol.entry.st_shndx == SHN_ABS ||
		    ELF64_ST_TYPE(symbol.entry.st_info) == STT_TLS)
			continue;
		entries[i].st_value += file->source.bias;
		route(context, (const char *)file->source.strings + symbol.entry.st_name,
		      (const char *)relocations_version_name(&own_memory, &file->source, &symbol),
		      &entries[i]);
		entries[i].st_value -= bridge->l_addr;
	}
	((struct head *)bridge->l_addr)->dynamic[ENTRY_SONAME].d_un.d_val = file->strings.size;
}

struct link_map **bridge_scope(const struct link_map *bridge)
{
	return ((struct head *)bridge->l_addr)->scope;
}
