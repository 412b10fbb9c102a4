#include "agent/gpu/api.h"

#include <limits.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/base/own_symbols.h"
#include "agent/gpu/tracer.h"
#include "agent/wrap/dl_calls.h"
#include "agent/wrap/slots.h"
#include "libattach/core/rocm.h"
#include "proto/macros.h"

#define MAX_NAME_SIZE 128

static const int tracer_rank = INT_MAX - 1, adapter_rank = INT_MAX;

static struct gpu_function *newest_function;

// A C++ function such as _Z24hipExtModuleLaunchKernelP... goes by its identifier.
static const char *name_of(const char *symbol)
{
	if (strncmp(symbol, "_Z", 2) != 0)
		return lasting_text(symbol);
	char name[MAX_NAME_SIZE] = "";
	size_t length = 0;
	for (symbol += 2; *symbol >= '0' && *symbol <= '9'; symbol++)
		length = length * 10 + (size_t)(*symbol - '0');
	for (size_t i = 0; i < LESSER(length, sizeof(name) - 1) && symbol[i]; i++)
		name[i] = symbol[i];
	return lasting_text(name);
}

static struct gpu_function *function_at(const struct runtime *runtime, const char *symbol,
					void *address)
{
	struct gpu_function *function = newest_function;
	while (function && (function->address != address || strcmp(function->symbol, symbol) != 0))
		function = function->older;
	if (function || !(function = lasting_allocate(sizeof(*function))))
		return function;
	*function = (struct gpu_function){ runtime->row->name, name_of(symbol),
					   lasting_text(symbol), address, newest_function };
	function->tracer = (struct slot_link){ tracer_create(function), &tracer_rank,
					       &function->after_tracer };
	if (!function->name || !function->symbol || !function->tracer.wrapper)
		return NULL;
	return newest_function = function;
}

static void refuse(struct gpu_api *api, const char *name)
{
	static const char reason[] = "these functions cannot be verified in its tables, or find "
				     "no room in ours:";
	if (!*api->refused)
		memcpy(api->refused, reason, sizeof(reason));
	size_t length = strlen(api->refused);
	bool fits = length + strlen(name) + sizeof("  ...") < sizeof(api->refused);
	if (!fits && api->refused[length - 1] == '.')
		return;
	api->refused[length] = ' ';
	name = fits ? name : "...";
	memcpy(api->refused + length + 1, name, strlen(name) + 1);
}

// Returns false if its code names an entry that the table does not have.
static bool find_slot(const struct runtime *runtime, const char *symbol, void ***ret)
{
	*ret = NULL;
	FOR_EACH (table, runtime->api->tables, runtime->api->table_count) {
		int32_t offset = rocm_table_offset(&runtime->image, symbol, &table->source);
		if (offset < 0)
			continue;
		*ret = (void **)(table->base + offset);
		return (size_t)offset >= table->header_size && offset % sizeof(void *) == 0 &&
		       (size_t)offset + sizeof(void *) <= table->size && **ret;
	}
	return true;
}

// Whoever has taken our head as their original must go on reaching what it led to. So a chain never
// changes its original: another takes its place.
static bool prepare_chain(struct gpu_function *function)
{
	if (!function->slot && !function->beyond.head &&
	    !slot_chain_init(&function->beyond, function->address))
		return false;
	void *original = function->slot ? slot_original(*function->slot) : function->beyond.head;
	if (original != function->chain.original && !slot_chain_init(&function->chain, original))
		return false;
	function->chain.first = NULL;
	slot_chain_add(&function->chain, &function->tracer);
	return true;
}

// Of an entry's names, the newer is the longer: hsa_signal_store_screlease.
static struct gpu_function **place_for(struct gpu_api *api, const char *symbol, void **slot)
{
	FOR_EACH (other, api->functions, api->count) {
		if (slot && (*other)->slot == slot)
			return *symbol != '_' && strlen(symbol) > strlen((*other)->name) ? other
											 : NULL;
		if (strcmp((*other)->symbol, symbol) == 0)
			return NULL;
	}
	return &api->functions[api->count];
}

static void add_function(struct runtime *runtime, const char *symbol)
{
	struct gpu_api *api = runtime->api;
	void **slot;
	if (!find_slot(runtime, symbol, &slot)) {
		refuse(api, symbol);
		return;
	}
	struct gpu_function **place = place_for(api, symbol, slot);
	void *address = runtime_function(runtime, symbol);
	if (!place || !address)
		return;
	struct gpu_function *function = function_at(runtime, symbol, address);
	if (function)
		function->slot = slot;
	if (!function || !prepare_chain(function)) {
		refuse(api, symbol);
		return;
	}
	api->count += place == &api->functions[api->count];
	*place = function;
}

static void trace_handed_out(const struct runtime *runtime, bool on)
{
	for (struct gpu_function *each = newest_function; each; each = each->older)
		if (each->handed_out && each->runtime == runtime->row->name)
			(on ? slot_chain_add : slot_chain_remove)(&each->chain, &each->tracer);
}

const char *gpu_api_open(struct runtime *runtime, const struct gpu_api *wanted)
{
	const struct elf_dynamic *dynamic = &runtime->image.dynamic;
	struct gpu_api *api = runtime->api = gpu_allocate(sizeof(*api));
	if (api) {
		*api = *wanted;
		api->capacity = own_symbol_count(dynamic, NULL);
		api->functions = gpu_allocate(api->capacity * sizeof(void *));
	}
	if (!api || !api->functions)
		return "the agent ran out of memory";
	FOR_EACH (entry, (const Elf64_Sym *)dynamic->symbols, api->capacity) {
		const char *symbol = (const char *)dynamic->strings + entry->st_name;
		if (entry->st_shndx && ELF64_ST_TYPE(entry->st_info) == STT_FUNC &&
		    pattern_match_symbol(api->pattern, symbol, NULL))
			add_function(runtime, symbol);
	}
	trace_handed_out(runtime, true);
	return NULL;
}

struct gpu_function *gpu_api_find(const struct gpu_api *api, const char *name)
{
	FOR_EACH (function, api->functions, api->count)
		if (strcmp((*function)->name, name) == 0)
			return *function;
	return NULL;
}

void gpu_function_wrap(struct gpu_function *function, void *wrapper, void *next)
{
	function->adapter = (struct slot_link){ wrapper, &adapter_rank, next };
	slot_chain_add(&function->chain, &function->adapter);
}

void *gpu_api_hand_out(struct runtime *runtime, const char *name, void *address)
{
	if (!runtime->api || gpu_api_find(runtime->api, name))
		return address;
	struct gpu_function *function = function_at(runtime, name, address);
	if (!function || (!function->handed_out && !prepare_chain(function)))
		return address;
	function->handed_out = true;
	return function->chain.head;
}

void gpu_api_connect(struct gpu_api *api)
{
	bool any_wrap = false;
	FOR_EACH (each, api->functions, api->count) {
		struct gpu_function *function = *each;
		if (function->slot) {
			slot_write(function->slot, function->chain.original, function->chain.head);
			continue;
		}
		function->wrap = (struct wrap){
			function->symbol,
			.action = { function->chain.head, slot_chain_target(&function->beyond) },
			.default_namespace_only = true,
			.context = api,
		};
		wraps_enlist_own(&function->wrap);
		any_wrap = true;
	}
	if (any_wrap) {
		dl_calls_follow();
		slots_wrap(api->pattern);
	}
}

void gpu_api_close(struct runtime *runtime, bool mapped)
{
	struct gpu_api *api = runtime->api;
	if (!api)
		return;
	wraps_remove_own_of(api);
	if (mapped)
		trace_handed_out(runtime, false);
	FOR_EACH (each, api->functions, api->count) {
		struct gpu_function *function = *each;
		function->chain.first = NULL;
		slot_chain_refresh(&function->chain);
		if (function->slot && mapped)
			slot_write(function->slot, function->chain.head, function->chain.original);
	}
	gpu_release(api->functions, api->capacity * sizeof(void *));
	gpu_release(api, sizeof(*api));
	runtime->api = NULL;
}
