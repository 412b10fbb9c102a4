#include "agent/wrap/slots.h"

#include <linux/futex.h>
#include <time.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/loader/imports.h"
#include "agent/wrap/chains.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// A bit for each word of a library's GOT: its code reads it for more than a call.
struct address_uses {
	uintptr_t low, high;
	unsigned char bits[];
};

struct scan {
	struct library *library;
	const struct pattern_sieve *sieve;
	const char *new_functions; // A pattern, or NULL.
	struct elf_segments *segments;
};

static size_t size_of_uses(uintptr_t low, uintptr_t high)
{
	return sizeof(struct address_uses) + (high - low) / sizeof(void *) / 8 + 1;
}

static bool widen(void *context, const struct relocation *relocation)
{
	struct address_uses *span = context;
	if (cpu_relocation_holds_address(relocation->type) && !relocation->in_plt &&
	    relocation->type != CPU_RELOCATION_POINTER) {
		span->low = LESSER(span->low, relocation->slot);
		span->high = GREATER(span->high, relocation->slot + sizeof(void *));
	}
	return true;
}

static void note_use(void *context, uintptr_t slot)
{
	struct address_uses *uses = context;
	size_t index = (slot - uses->low) / sizeof(void *);
	if (slot % sizeof(void *) == 0)
		uses->bits[index / 8] |= 1U << index % 8;
}

static struct address_uses *find_address_uses(const struct scan *scan)
{
	struct address_uses span = { .low = UINTPTR_MAX };
	relocations_walk(&own_memory, &scan->library->dynamic, widen, &span);
	struct address_uses *uses = lasting_allocate(size_of_uses(span.low, span.high));
	if (!uses)
		return NULL;
	*uses = span;
	FOR_EACH (header, scan->segments->headers, scan->segments->count)
		if (header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_X)) == (PF_R | PF_X))
			arch_find_address_uses((void *)(scan->segments->bias + header->p_vaddr),
					       header->p_filesz, span.low, span.high, note_use,
					       uses);
	return uses;
}

static bool is_only_called(const struct scan *scan, uintptr_t slot)
{
	struct library *library = scan->library;
	if (!library->address_uses)
		library->address_uses = find_address_uses(scan);
	const struct address_uses *uses = library->address_uses;
	size_t index = uses ? (slot - uses->low) / sizeof(void *) : 0;
	return uses && !(uses->bits[index / 8] >> index % 8 & 1);
}

// A program that compares a function's address would find the head different. That is a risk worth
// taking for a function that a tool has named, but not for all that a wildcard covers.
static bool may_take(const struct scan *scan, const struct relocation *relocation, void *value,
		     enum pattern_match match)
{
	if (relocation->in_plt)
		return true;
	bool is_variable = relocation->type == CPU_RELOCATION_POINTER;
	struct definition definition;
	if ((is_variable && match != PATTERN_NAMES) ||
	    !scope_find(scan->library, relocation, &definition) ||
	    !definition_is_function(&definition))
		return false;
	if (is_variable)
		return value == definition_address(&definition);
	return match == PATTERN_NAMES || is_only_called(scan, relocation->slot);
}

static void note_lazy_slot(void **slot, void *function)
{
	struct lazy_slots *lazy = &agent->lazy_slots;
	if (lazy->count < MAX_LAZY_SLOTS) {
		lazy->each[lazy->count].slot = slot;
		lazy->each[lazy->count].function = function;
	}
	lazy->count++;
}

// A slot's library may have gone, so the kernel does the comparing: of the lower half, in a wait
// that ends at once.
bool slots_may_be_overwritten(void)
{
	const struct lazy_slots *lazy = &agent->lazy_slots;
	size_t count = lazy->count;
	FOR_EACH (each, lazy->each, LESSER(count, MAX_LAZY_SLOTS))
		if (SYS(futex, each->slot, FUTEX_WAIT_PRIVATE, (uint32_t)(uintptr_t)each->function,
			&(struct timespec){ 0 }) == -ETIMEDOUT)
			return true;
	return count > MAX_LAZY_SLOTS;
}

static bool is_loaders_own(const struct scan *scan, const struct relocation *relocation,
			   void *value)
{
	struct definition definition;
	return scope_find(scan->library, relocation, &definition) &&
	       definition_address(&definition) == value;
}

static void update_slot(const struct scan *scan, const struct relocation *relocation, void **slot,
			struct chain_key *key, enum pattern_match match)
{
	bool is_new = scan->new_functions &&
		      pattern_match_symbol(scan->new_functions, key->name, pattern_any_version);
	if (match && import_is_lazy(scan->library, relocation, *slot)) {
		void *stub = *slot, *function = import_bind(scan->library, relocation);
		scan->library->has_unresolved |= !function;
		agent->has_unresolved |= !function;
		if (!function)
			return;
		slot_write(slot, stub, function);
		note_lazy_slot(slot, function);
		is_new = true;
	}
	void *value = *slot, *wanted = key->original = slot_original(value);
	if (match && wanted && may_take(scan, relocation, wanted, match))
		wanted = chains_head(key, is_new || wanted != value ||
						  is_loaders_own(scan, relocation, value));
	if (wanted != value)
		slot_write(slot, value, wanted);
}

static bool visit(void *context, const struct relocation *relocation)
{
	struct scan *scan = context;
	const char *name = (const char *)relocation->name;
	if (!pattern_sieve_passes(scan->sieve, name) || relocation->addend ||
	    !cpu_relocation_holds_address(relocation->type))
		return true;
	struct chain_key key;
	enum pattern_match match = chains_demand(scan->library, name, pattern_any_version, &key);
	if (match)
		match = chains_demand(scan->library, name,
				      symbol_version(scan->library, &relocation->symbol), &key);
	if (!match && scan->new_functions)
		return true;
	if (!scan->segments->count && !library_segments(scan->library, scan->segments))
		return false;
	void **slot = import_slot(scan->segments, relocation);
	if (slot)
		update_slot(scan, relocation, slot, &key, match);
	return true;
}

static void scan_library(struct library *library, const struct pattern_sieve *sieve,
			 const char *new_functions)
{
	struct elf_segments segments;
	segments.count = 0;
	if (agent->armed && library->prepared && library_is_open(library))
		relocations_walk(&own_memory, &library->dynamic, visit,
				 &(struct scan){ library, sieve, new_functions, &segments });
}

void slots_wrap_library(struct library *library)
{
	scan_library(library, &agent->wraps.sieve, "*");
}

void slots_wrap(const char *functions)
{
	struct pattern_sieve sieve = { 0 };
	pattern_sieve_add(&sieve, functions);
	FOR_EACH_LIBRARY (library)
		scan_library(library, &sieve, functions);
}

void slots_update(const struct pattern_sieve *sieve)
{
	FOR_EACH_LIBRARY (library)
		scan_library(library, sieve, NULL);
}

void slots_retry_unresolved(void)
{
	if (!agent->has_unresolved)
		return;
	agent->has_unresolved = false;
	FOR_EACH_LIBRARY (library) {
		if (library->has_unresolved) {
			library->has_unresolved = false;
			scan_library(library, &agent->wraps.sieve, NULL);
		}
	}
}

void slots_forget(struct library *library)
{
	struct address_uses *uses = library->address_uses;
	if (uses)
		lasting_release(uses, size_of_uses(uses->low, uses->high));
	library->address_uses = NULL;
}
