#include "agent/loader/scope.h"

#include "agent/agent.h"
#include "cpu.h"
#include "proto/macros.h"

#define SCOPE_SLOTS 4

static size_t scope_offset; // Of l_scope in a link map; 0 if it is unknown.

// A link map has room for four search lists, then the number 4, then l_scope. In the program's,
// that points back at the room, whose first list is the global one.
void scope_init(void)
{
	const uint64_t *namespace = (const uint64_t *)agent->setup.layout.rtld_global;
	const uint64_t *words = namespace ? (const uint64_t *)namespace[0] : NULL;
	size_t count = agent->setup.layout.link_map_tls_image / sizeof(*words);
	for (size_t i = SCOPE_SLOTS + 1; words && i < count && !scope_offset; i++)
		if (words[i] == (uint64_t)(words + i - 1 - SCOPE_SLOTS) &&
		    words[i - 1] == SCOPE_SLOTS &&
		    words[i - 1 - SCOPE_SLOTS] ==
			    namespace[NAMESPACE_GLOBAL_SCOPE / sizeof(*words)])
			scope_offset = i * sizeof(*words);
}

const char *symbol_version(const struct library *library, const struct elf_symbol *symbol)
{
	return (const char *)relocations_version_name(&own_memory, &library->dynamic, symbol);
}

bool scope_find(const struct library *from, const struct relocation *relocation,
		struct definition *ret)
{
	const Elf64_Sym *own = &relocation->symbol.entry;
	if (own->st_shndx != SHN_UNDEF && (ELF64_ST_BIND(own->st_info) == STB_LOCAL ||
					   ELF64_ST_VISIBILITY(own->st_other) != STV_DEFAULT)) {
		*ret = (struct definition){ (struct library *)from, relocation->symbol };
		return true;
	}
	if (!scope_offset)
		return false;
	const char *version = symbol_version(from, &relocation->symbol);
	for (struct glibc_scope *const *list = *(void *const *)(from->link_map + scope_offset);
	     *list; list++) {
		FOR_EACH (link_map, (const uint64_t *)(*list)->list, (*list)->count) {
			ret->library = library_of(*link_map);
			if (ret->library &&
			    (ret->library != from || relocation->type != CPU_RELOCATION_COPY) &&
			    relocations_find_definition(&own_memory, &ret->library->dynamic,
							(const char *)relocation->name, version,
							relocation->in_plt, &ret->symbol))
				return true;
		}
	}
	return false;
}

void *definition_address(const struct definition *definition)
{
	const Elf64_Sym *symbol = &definition->symbol.entry;
	uint64_t bias = symbol->st_shndx == SHN_ABS ? 0 : definition->library->dynamic.bias;
	void *address = (void *)(bias + symbol->st_value);
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(void))address)();
	return ELF64_ST_TYPE(symbol->st_info) == STT_TLS ? NULL : address;
}

bool definition_is_function(const struct definition *definition)
{
	int type = ELF64_ST_TYPE(definition->symbol.entry.st_info);
	return definition->symbol.entry.st_shndx != SHN_UNDEF &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC);
}
