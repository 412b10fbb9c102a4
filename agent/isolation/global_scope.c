#include "agent/isolation/global_scope.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/patch/slot_patch.h"
#include "cpu.h"
#include "libattach/core/relocations.h"
#include "proto/macros.h"

// Nothing leaves the global scope, so these outlive a detach and a fork.
static struct member {
	uint64_t library;
	char name[TOOL_NAME_SIZE];
} members[MAX_TOOLS];

// The tool's place, or a free one, or NULL.
static struct member *member_for(const char *name)
{
	FOR_EACH (member, members, ARRAY_SIZE(members))
		if (!member->library || strcmp(member->name, name) == 0)
			return member;
	return NULL;
}

const char *global_scope_refusal(const struct tool *tool, const char *name)
{
	uint64_t flags = tool->info.flags;
	if ((flags & LATT_TOOL_UNBINDS_WEAK && !(flags & LATT_TOOL_BINDS_WEAK)) ||
	    (flags & LATT_TOOL_BINDS_WEAK && !(flags & LATT_TOOL_GLOBAL)))
		return "LATT_TOOL_UNBINDS_WEAK needs LATT_TOOL_BINDS_WEAK, which needs "
		       "LATT_TOOL_GLOBAL; set those too";
	if (!(flags & LATT_TOOL_GLOBAL))
		return NULL;
	if (word_at((const void *)tool->library, LINK_MAP_NAMESPACE))
		return "it asks for the program's global scope; leave out --isolate";
	const struct member *member = member_for(name);
	if (!member)
		return "32 tools have joined its global scope, which is the limit; restart the "
		       "process";
	// That one would serve the program, and even this one's calls of its own functions.
	if (member->library && member->library != tool->library)
		return "another build of it is in the global scope for good; restart the process";
	return NULL;
}

enum pass {
	BIND_CALLS,    // The PLT's slots, which a program cannot test.
	BIND_POINTERS, // Only then those that it does test before a call.
	UNBIND_POINTERS,
};

struct binding {
	enum pass pass;
	struct elf_dynamic tool;
	bool changed;
	struct elf_segments segments; // Of the library in hand.
	struct elf_dynamic dynamic;
};

static bool bind_reference(void *context, const struct relocation *relocation)
{
	struct binding *binding = context;
	const Elf64_Sym *reference = &relocation->symbol.entry;
	if (reference->st_shndx != SHN_UNDEF || ELF64_ST_BIND(reference->st_info) != STB_WEAK ||
	    !cpu_relocation_holds_address(relocation->type) ||
	    relocation->in_plt != (binding->pass == BIND_CALLS))
		return true;
	const Elf64_Phdr *segment = elf_segment_holding(&binding->segments, relocation->slot);
	const char *version = (const char *)relocations_version_name(&own_memory, &binding->dynamic,
								     &relocation->symbol);
	struct elf_symbol found;
	if (!segment || !(segment->p_flags & PF_W) || relocation->slot % sizeof(void *) ||
	    !relocations_find_definition(&own_memory, &binding->tool,
					 (const char *)relocation->name, version, true, &found) ||
	    ELF64_ST_TYPE(found.entry.st_info) == STT_GNU_IFUNC ||
	    ELF64_ST_TYPE(found.entry.st_info) == STT_TLS)
		return true;
	// A lazy slot holds neither value. The loader binds that one, from the global scope.
	void **slot = (void **)relocation->slot, *unbound = (void *)relocation->addend;
	void *bound = (void *)(binding->tool.bias + found.entry.st_value + relocation->addend);
	binding->changed |= binding->pass == UNBIND_POINTERS ? slot_write(slot, bound, unbound)
							     : slot_write(slot, unbound, bound);
	return true;
}

static bool bind_library(void *context, const struct link_entry *library)
{
	struct binding *binding = context;
	if (!library->namespace_id && library->relocated &&
	    link_entry_segments(&own_memory, library, &binding->segments) &&
	    elf_dynamic_read(&own_memory, library->bias, library->dynamic, &binding->dynamic))
		relocations_walk(&own_memory, &binding->dynamic, bind_reference, binding);
	return true;
}

// Needs the loader's lock. Returns whether it changed a slot.
static bool run_pass(const struct tool *tool, enum pass pass)
{
	const struct link_map *library = (const struct link_map *)tool->library;
	struct binding binding = { pass };
	if (elf_dynamic_read(&own_memory, library->l_addr, (uint64_t)library->l_ld, &binding.tool))
		link_map_walk(&own_memory, &agent->setup.layout, bind_library, &binding);
	return binding.changed;
}

bool global_scope_join(struct tool *tool)
{
	struct courier *courier = &agent->courier;
	if (!(tool->info.flags & LATT_TOOL_GLOBAL))
		return true;
	if (!courier_enter_loader(courier))
		return false;
	const struct link_map *library = (const struct link_map *)tool->library;
	const struct libc_calls *libc = courier->guard.libc;
	struct member *member = member_for(tool_name(tool));
	bool joined = member && libc->dlopen(library->l_name,
					     RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) == library;
	if (joined) {
		member->library = tool->library;
		memcpy(member->name, tool_name(tool), sizeof(member->name));
	} else {
		courier_fail(courier, ENOEXEC, "it cannot join the global scope", libc->dlerror());
	}
	if (joined && tool->info.flags & LATT_TOOL_BINDS_WEAK) {
		run_pass(tool, BIND_CALLS);
		tool->has_bound = run_pass(tool, BIND_POINTERS);
	}
	loader_guard_leave(&courier->guard);
	return joined;
}

// Where we bound nothing, the program may have linked the tool's library itself. If the loader is
// busy the references stay bound, which is safe.
void global_scope_unbind(const struct tool *tool)
{
	if (!tool->has_bound || !(tool->info.flags & LATT_TOOL_UNBINDS_WEAK) || agent->exiting ||
	    !loader_guard_enter(&agent->courier.guard, VISIT_LEASE_MS))
		return;
	run_pass(tool, UNBIND_POINTERS);
	loader_guard_leave(&agent->courier.guard);
}
