#include "agent/loader/bindings.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/base/pattern.h"
#include "agent/loader/imports.h"
#include "agent/loader/lock.h"
#include "agent/patch/slot_patch.h"
#include "agent/tools/dispatch.h"
#include "agent/wrap/dl_calls.h"
#include "agent/wrap/slots.h"
#include "cpu.h"
#include "proto/macros.h"

struct binding_change {
	struct binding_change *older;
	struct tool *tool;
	struct library *library;
	void **slot;
	void *old, *new;
};

// Writes the slot, and notes it for bindings_undo(). Returns whether it has.
static bool change_slot(struct tool *tool, struct library *library, void **slot, void *value)
{
	struct binding_change *change = lasting_allocate(sizeof(*change));
	void *old = *slot;
	if (!change || !slot_write(slot, old, value)) {
		lasting_release(change, sizeof(*change));
		return false;
	}
	*change = (struct binding_change){ agent->binding_changes, tool, library, slot,
					   slot_original(old),	   value };
	agent->binding_changes = change;
	tool->uses_loader = true;
	return true;
}

static void undo(const struct binding_change *change)
{
	struct binding_change *covering = NULL;
	for (struct binding_change *newer = agent->binding_changes; newer != change;
	     newer = newer->older)
		if (newer->slot == change->slot && newer->old == change->new)
			covering = newer;
	void *value = *change->slot;
	if (covering)
		covering->old = change->old;
	else if (slot_original(value) == change->new)
		slot_write(change->slot, value, change->old);
}

static void drop_changes(const struct tool *tool, const struct library *library)
{
	for (struct binding_change **place = &agent->binding_changes, *change; (change = *place);) {
		if (change->tool != tool && change->library != library) {
			place = &change->older;
			continue;
		}
		if (tool)
			undo(change);
		*place = change->older;
		lasting_release(change, sizeof(*change));
	}
}

void bindings_undo(struct tool *tool)
{
	tool->binding_hook = NULL;
	drop_changes(tool, NULL);
}

void bindings_forget(const struct library *library)
{
	drop_changes(NULL, library);
}

struct offer {
	struct library *library;
	struct elf_segments segments;
	struct tool *tool; // NULL for all that have a hook.
	latt_binding_hook *hook;
	void *context;
	const char *symbols; // A pattern, or NULL for all.
	bool changed;
};

static enum latt_binding_kind kind_of(const struct relocation *relocation)
{
	if (relocation->type == CPU_RELOCATION_COPY)
		return LATT_BINDING_COPY;
	if (ELF64_ST_TYPE(relocation->symbol.entry.st_info) == STT_TLS)
		return LATT_BINDING_TLS;
	return relocation->in_plt ? LATT_BINDING_CALL : LATT_BINDING_ADDRESS;
}

// Returns the slot if an answer can go there.
static void **describe(const struct offer *offer, const struct relocation *relocation,
		       struct latt_binding_info *binding)
{
	struct definition definition;
	const struct library *definer = NULL;
	if (scope_find(offer->library, relocation, &definition)) {
		definer = definition.library;
		binding->address = definition_address(&definition);
	}
	void **slot = import_slot(&offer->segments, relocation);
	if (slot) {
		void *value = (char *)slot_original(*slot) - relocation->addend;
		binding->lazy = import_is_lazy(offer->library, relocation, value);
		if (value != binding->address && relocation->type == CPU_RELOCATION_POINTER) {
			slot = NULL; // A variable, which the program has set since.
		} else if (value != binding->address && !binding->lazy) {
			definer = library_at(value);
			binding->address = value;
		}
	}
	binding->to = definer ? library_path(definer) : NULL;
	return slot;
}

static void ask(struct offer *offer, struct tool *tool, const struct relocation *relocation,
		void **slot, struct latt_binding_info *binding)
{
	void *answer = offer->tool
			       ? offer->hook(tool->handle, binding, offer->context)
			       : tool->binding_hook(tool->handle, binding, tool->binding_context);
	if (answer == binding->address || !slot || !agent->armed ||
	    !change_slot(tool, offer->library, slot, (char *)answer + relocation->addend))
		return;
	offer->changed = true;
	binding->address = answer;
	binding->lazy = false;
}

static bool offer_one(void *context, const struct relocation *relocation)
{
	struct offer *offer = context;
	struct latt_binding_info binding = { .kind = kind_of(relocation),
					     .replayed = offer->tool,
					     .symbol = (const char *)relocation->name,
					     .from = library_path(offer->library) };
	if (ELF64_ST_BIND(relocation->symbol.entry.st_info) == STB_LOCAL ||
	    (offer->symbols &&
	     !pattern_match_symbol(offer->symbols, binding.symbol, pattern_any_version)))
		return true;
	binding.version = symbol_version(offer->library, &relocation->symbol);
	if (offer->symbols &&
	    !pattern_match_symbol(offer->symbols, binding.symbol, binding.version))
		return true;
	void **slot = describe(offer, relocation, &binding);
	FOR_EACH_TOOL_IN_ORDER (tool)
		if (offer->tool ? tool == offer->tool : tool_is_live(tool) && tool->binding_hook)
			ask(offer, tool, relocation, slot, &binding);
	return agent->armed; // A hook may have forked.
}

static void make_offer(struct offer *offer, struct library *library)
{
	if (!library->prepared || !library_is_open(library) ||
	    !library_segments(library, &offer->segments))
		return;
	offer->library = library;
	struct callback_state state = dispatch_begin_callbacks();
	relocations_walk(&own_memory, &library->dynamic, offer_one, offer);
	dispatch_end_callbacks(state);
}

bool bindings_are_wanted(void)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		if (tool_is_live(tool) && tool->binding_hook)
			return true;
	return false;
}

void bindings_offer(struct library *library)
{
	if (bindings_are_wanted())
		make_offer(&(struct offer){ 0 }, library);
}

void bindings_offer_result(struct latt_binding_info *binding)
{
	struct callback_state state = dispatch_begin_callbacks();
	FOR_EACH_TOOL_IN_ORDER (tool)
		if (tool_is_live(tool) && tool->binding_hook)
			binding->address =
				tool->binding_hook(tool->handle, binding, tool->binding_context);
	dispatch_end_callbacks(state);
}

static void offer_those_there(struct offer *offer, const char *libraries)
{
	FOR_EACH_LIBRARY (library) {
		offer->changed = false;
		if (pattern_match_library(libraries, library_path(library)))
			make_offer(offer, library);
		if (offer->changed)
			slots_wrap_library(library);
	}
}

int bindings_subscribe(struct latt_tool *handle, latt_binding_hook *hook, void *context)
{
	struct tool *tool;
	int result = hook ? loader_lock_for(handle, &tool) : -EINVAL;
	if (result)
		return result;
	if (tool->binding_hook) {
		result = -EEXIST;
	} else {
		tool->binding_hook = hook;
		tool->binding_context = context;
		dl_calls_follow();
		offer_those_there(&(struct offer){ .tool = tool, .hook = hook, .context = context },
				  NULL);
	}
	loader_unlock();
	return result;
}

struct rebinding {
	void *address;
	void *_Atomic *old_ret;
	bool found;
};

static void *answer_with_address(struct latt_tool *handle, const struct latt_binding_info *binding,
				 void *context)
{
	struct rebinding *rebinding = context;
	if (binding->kind != LATT_BINDING_CALL && binding->kind != LATT_BINDING_ADDRESS)
		return binding->address;
	if (rebinding->old_ret && !rebinding->found && binding->address != rebinding->address)
		*rebinding->old_ret = binding->address;
	rebinding->found = true;
	return rebinding->address;
}

int bindings_rebind(struct latt_tool *handle, const char *symbol, const char *libraries,
		    void *address, void *old_ret)
{
	struct tool *tool;
	int result = symbol && pattern_is_valid(symbol) && pattern_is_valid(libraries)
			     ? loader_lock_for(handle, &tool)
			     : -EINVAL;
	if (result)
		return result;
	struct rebinding rebinding = { address, old_ret };
	offer_those_there(&(struct offer){ .tool = tool,
					   .hook = answer_with_address,
					   .context = &rebinding,
					   .symbols = symbol },
			  libraries);
	loader_unlock();
	return rebinding.found ? 0 : -ENOENT;
}
