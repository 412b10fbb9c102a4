#include "agent/wrap/dl_calls.h"

#include <dlfcn.h>

#include "agent/agent.h"
#include "agent/loader/bindings.h"
#include "agent/loader/lock.h"
#include "agent/loader/redirect.h"
#include "agent/loader/scope.h"
#include "agent/wrap/open_calls.h"
#include "proto/macros.h"

// A hooked function may end in a jump to one of these, and pass its stub on.
static void show_real_caller(struct call_frame *frame)
{
	frame->return_address = open_calls_real_address(frame->return_address);
}

static void redirect(uint64_t *name)
{
	if (!*name || !agent->redirections || loader_lock(LOADER_WAIT_FOR_GOOD))
		return;
	*name = (uint64_t)redirect_apply((const char *)*name);
	loader_unlock();
}

static void *before_dlopen(struct call_frame *frame, void *next)
{
	show_real_caller(frame);
	redirect(&frame->arguments[0]);
	return next;
}

static void *before_dlmopen(struct call_frame *frame, void *next)
{
	show_real_caller(frame);
	redirect(&frame->arguments[1]);
	return next;
}

struct definition_search {
	struct definition definition;
	void *address;
};

static bool is_at_address(void *context, const struct elf_symbol *symbol)
{
	struct definition_search *search = context;
	search->definition.symbol = *symbol;
	return definition_address(&search->definition) == search->address;
}

static void *translate(const struct library *caller, const char *name, void *address)
{
	struct definition_search search = { { library_at(address) }, address };
	const struct library *definer = search.definition.library;
	bool defined =
		definer && definer->prepared &&
		elf_symbol_search(&own_memory, &definer->dynamic, name, is_at_address, &search);
	struct latt_binding_info binding = {
		.kind = LATT_BINDING_DLSYM,
		.symbol = name,
		.version = defined ? symbol_version(definer, &search.definition.symbol) : NULL,
		.from = library_path(caller),
		.to = definer ? library_path(definer) : NULL,
		.address = address,
	};
	bindings_offer_result(&binding);
	struct chain_key key;
	if (!agent->armed || !binding.address || !defined ||
	    !definition_is_function(&search.definition) ||
	    !chains_demand(caller, name, binding.version, &key))
		return binding.address;
	key.original = binding.address;
	return chains_head(&key, true);
}

// We need the result, so the function returns to an instruction in the caller's library that
// returns to us. RTLD_NEXT is left alone: it is how one interposer finds the next, behind our
// wrappers.
static void *around_dlsym(struct call_frame *frame, void *next)
{
	show_real_caller(frame);
	void *handle = (void *)frame->arguments[0];
	const char *name = (const char *)frame->arguments[1];
	if (handle == RTLD_NEXT || !name ||
	    !(pattern_sieve_passes(&agent->wraps.sieve, name) || bindings_are_wanted()) ||
	    loader_lock(LOADER_WAIT_FOR_GOOD))
		return next;
	const struct library *caller = library_at(frame->return_address);
	void *fini = caller ? (void *)caller->dynamic.fini : NULL;
	void *landing = fini ? arch_find_landing(fini) : NULL;
	bool follows = caller && library_is_open(caller) && (landing || handle != RTLD_DEFAULT);
	loader_unlock();
	if (!follows)
		return next;
	void *address = arch_call_from(landing ? landing : arch_return, next, frame->arguments);
	if (address && !loader_lock(LOADER_WAIT_FOR_GOOD)) {
		caller = library_at(frame->return_address);
		address = caller ? translate(caller, name, address) : address;
		loader_unlock();
	}
	frame->result = (uint64_t)address;
	return arch_return;
}

static void *before_dladdr(struct call_frame *frame, void *next)
{
	void *address = open_calls_real_address((void *)frame->arguments[0]);
	frame->arguments[0] = (uint64_t)slot_original(address);
	return next;
}

void dl_calls_install(void)
{
	static struct wrap wrap = { "dladdr,dladdr1", .action.step = before_dladdr };
	wraps_add_own(&wrap);
}

void dl_calls_follow(void)
{
	static struct wrap wraps[] = { { "dlopen", .action.step = before_dlopen },
				       { "dlmopen", .action.step = before_dlmopen },
				       { "dlsym,dlvsym", .action.step = around_dlsym } };
	FOR_EACH (wrap, wraps, ARRAY_SIZE(wraps))
		wraps_add_own(wrap);
}
