#include "agent/loader/imports.h"

#include "agent/agent.h"
#include "arch/agent.h"
#include "cpu.h"

#define PLT_GOT_RESOLVER 2

void **import_slot(const struct elf_segments *segments, const struct relocation *relocation)
{
	const Elf64_Phdr *segment = elf_segment_holding(segments, relocation->slot);
	bool usable = cpu_relocation_holds_address(relocation->type) && segment &&
		      (segment->p_flags & (PF_W | PF_X)) == PF_W &&
		      relocation->slot % sizeof(void *) == 0;
	return usable ? (void **)relocation->slot : NULL;
}

// NULL if the library was bound at once.
static void *resolver_of(const struct library *library)
{
	void *const *table = (void *const *)library->dynamic.plt_got;
	return table ? table[PLT_GOT_RESOLVER] : NULL;
}

bool import_is_lazy(const struct library *library, const struct relocation *relocation, void *value)
{
	struct definition definition;
	return relocation->in_plt && resolver_of(library) &&
	       object_holds(library->object, (uint64_t)value) && arch_is_lazy_stub(value) &&
	       !(scope_find(library, relocation, &definition) &&
		 definition_address(&definition) == value);
}

static bool has_auditor(void)
{
	FOR_EACH_LIBRARY (library)
		if (library->object->birth.library.namespace_id &&
		    elf_symbol_find(&own_memory, &library->dynamic, "la_version", NULL))
			return true;
	return false;
}

// The loader's own routine also tells auditors, and keeps the defining library from being unloaded
// before this one. But it ends the process if it finds nothing, so we look first.
void *import_bind(const struct library *library, const struct relocation *relocation)
{
	static void *known_resolver;
	static arch_fixup *fixup;
	struct definition definition;
	if (!scope_find(library, relocation, &definition))
		return NULL;
	if (resolver_of(library) != known_resolver) {
		known_resolver = resolver_of(library);
		fixup = arch_find_fixup(known_resolver);
	}
	if (fixup)
		return fixup((void *)library->link_map, relocation->index);
	// For auditors the loader has a resolver that binds nothing, and runs at every call.
	return has_auditor() ? *(void **)relocation->slot : definition_address(&definition);
}
