#include "agent/imports.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/fork_hook.h"
#include "agent/key_hook.h"
#include "agent/phase_hook.h"
#include "agent/thread_hook.h"
#include "cpu.h"
#include "proto/macros.h"

static struct import *const imports[] = { &key_create_import, &key_create_alias_import,
					  &key_delete_import, &thread_exit_import,
					  &start_main_import, &exit_import,
					  &fork_import,	      &forkpty_import,
					  &daemon_import };

// Not dlsym: for a function whose address a fixed-position program takes, that gives the program's
// PLT entry, which leads back through a slot that we redirect.
static bool resolve_in(void *context, const struct link_entry *library)
{
	struct import *import = context;
	uint64_t address = link_entry_symbol(&own_memory, library, import->name);
	if (address && !library->namespace_id)
		import->chain = slot_chain_for((void *)address);
	return !address;
}

void imports_link(void)
{
	FOR_EACH (each, imports, ARRAY_SIZE(imports)) {
		struct import *import = *each;
		if (!import->chain)
			link_map_walk(&own_memory, &agent->setup.layout, resolve_in, import);
		if (import->chain && import->link.wrapper)
			slot_chain_add(import->chain, &import->link);
	}
}

void imports_unlink(void)
{
	FOR_EACH (each, imports, ARRAY_SIZE(imports))
		if ((*each)->chain)
			slot_chain_remove((*each)->chain, &(*each)->link);
}

struct scan {
	struct elf_segments segments;
	struct elf_dynamic dynamic;
	bool restoring;
};

static void patch_slot(const struct scan *scan, uint64_t address, struct slot_chain *chain,
		       bool may_be_lazy)
{
	const Elf64_Phdr *segment = elf_segment_holding(&scan->segments, address);
	if (!segment || !(segment->p_flags & PF_W) || address % sizeof(void *))
		return;
	void **slot = (void **)address;
	if (scan->restoring) {
		slot_restore(slot, chain);
		return;
	}
	// A lazy slot points into its own library's PLT. Any other value is someone else's doing.
	void *value = *slot;
	bool lazy = may_be_lazy && elf_segment_holding(&scan->segments, (uint64_t)value);
	slot_redirect(slot, lazy ? value : slot_chain_original(chain), chain);
}

static void scan_relocations(const struct scan *scan, uint64_t table, uint64_t size, size_t first,
			     bool may_be_lazy)
{
	const Elf64_Rela *relocations = (const Elf64_Rela *)table;
	const Elf64_Sym *symbols = (const Elf64_Sym *)scan->dynamic.symbols;
	for (size_t i = first; table && i < size / sizeof(*relocations); i++) {
		const Elf64_Rela *relocation = &relocations[i];
		if (!cpu_relocation_holds_address(ELF64_R_TYPE(relocation->r_info)))
			continue;
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
		if (symbol->st_shndx != SHN_UNDEF)
			continue;
		const char *name = (const char *)scan->dynamic.strings + symbol->st_name;
		FOR_EACH (each, imports, ARRAY_SIZE(imports))
			if ((*each)->chain && strcmp(name, (*each)->name) == 0)
				patch_slot(scan, scan->dynamic.bias + relocation->r_offset,
					   (*each)->chain, may_be_lazy);
	}
}

static void scan_library(const struct link_entry *library, bool restoring)
{
	struct scan scan = { .restoring = restoring };
	const struct elf_dynamic *dynamic = &scan.dynamic;
	if (library->namespace_id || !link_entry_segments(&own_memory, library, &scan.segments) ||
	    !elf_dynamic_read(&own_memory, library->bias, library->dynamic, &scan.dynamic))
		return;
	scan_relocations(&scan, dynamic->relocations, dynamic->relocations_size,
			 dynamic->relative_count, false);
	scan_relocations(&scan, dynamic->plt_relocations, dynamic->plt_relocations_size, 0, true);
}

void imports_redirect(const struct link_entry *library)
{
	scan_library(library, false);
}

void imports_restore(const struct link_entry *library)
{
	scan_library(library, true);
}
