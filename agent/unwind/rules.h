// The rule for each address: compiled when it is first needed, and then cached. Looking one up
// takes no lock and is async-signal-safe. The other calls need the loader's lock.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "agent/unwind/rule.h"
#include "libattach/core/elf_image.h"

#define RULE_SET_BITS 14
#define RULE_WAYS 4

// An entry is a rule, and above it those bits of the address that its set does not give. Addresses
// so low that those are all 0 match an empty entry, whose rule is RULE_NONE.
extern _Atomic uint64_t rule_cache[1 << RULE_SET_BITS][RULE_WAYS];

union rule_bits {
	struct rule rule;
	uint32_t bits;
};

static inline _Atomic uint64_t *rule_set_of(uint64_t pc)
{
	return rule_cache[pc % (1 << RULE_SET_BITS)];
}

static inline bool rule_entry_is_for(uint64_t entry, uint64_t pc)
{
	return entry >> RULE_BITS == pc >> RULE_SET_BITS;
}

// And whether its rule is a RULE_FROM_SP that is not ours, in one comparison.
static inline bool rule_entry_is_plain_for(uint64_t entry, uint64_t pc)
{
	return entry >> RULE_KIND_SHIFT ==
	       (pc >> RULE_SET_BITS << (RULE_BITS - RULE_KIND_SHIFT)) + RULE_FROM_SP;
}

struct rule rules_find_slowly(uint64_t pc);

static inline struct rule rules_find(uint64_t pc)
{
	uint64_t entry = atomic_load_explicit(rule_set_of(pc), memory_order_relaxed);
	if (__builtin_expect(!rule_entry_is_for(entry, pc), 0))
		return rules_find_slowly(pc);
	return (union rule_bits){ .bits = (uint32_t)entry }.rule;
}

// `stays` says that it is never unloaded.
void rules_add_library(const struct elf_segments *segments, bool ours, bool stays);
void rules_remove_library(uint64_t address);
void rules_remove_all(void);

// The loader does not say beforehand which libraries it will unmap. So between these two calls no
// table is read, but for those of libraries that stay.
void rules_begin_unloading(void);
void rules_end_unloading(void);
