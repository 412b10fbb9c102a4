#include "agent/unwind/rules.h"

#include "agent/agent.h"
#include "agent/unwind/compile.h"
#include "arch/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "unwinding.h"

#define MAX_TABLES 65536
#define UNLOADING_WAIT_NS (2 * NS_PER_MS)
#define READERS_WAIT_NS NS_PER_S
#define READERS_POLL_NS (20 * NS_PER_US)

// One library's. `end` is written last, and is 0 in a free one.
struct table {
	_Atomic uint64_t end;
	uint64_t start, header;
	struct elf_gap gap;
	bool ours, stays;
	_Atomic bool has_cached;
};

_Alignas(64) _Atomic uint64_t rule_cache[1 << RULE_SET_BITS][RULE_WAYS];
static struct table tables[MAX_TABLES];
static _Atomic size_t table_count;
static _Atomic bool has_cached_strays; // Addresses that are in no library.

static void forget_rules(uint64_t start, uint64_t end)
{
	for (uint64_t set = 0; set < ARRAY_SIZE(rule_cache); set++) {
		FOR_EACH (way, rule_cache[set], RULE_WAYS) {
			uint64_t entry = atomic_load_explicit(way, memory_order_relaxed);
			uint64_t pc = entry >> RULE_BITS << RULE_SET_BITS | set;
			if (entry && pc >= start && pc < end)
				*way = 0;
		}
	}
}

// The first way is the fast one. An address that comes often is likely to have been there first.
static void remember(uint64_t pc, struct rule rule)
{
	static _Atomic unsigned turn;
	_Atomic uint64_t *set = rule_set_of(pc);
	size_t way = 0;
	while (way < RULE_WAYS && set[way])
		way++;
	set[way < RULE_WAYS ? way : turn++ % RULE_WAYS] =
		pc >> RULE_SET_BITS << RULE_BITS | (union rule_bits){ rule }.bits;
}

static struct table *table_holding(uint64_t pc)
{
	FOR_EACH (table, tables, table_count) {
		uint64_t end = table->end;
		if (elf_span_holds(table->start, end, table->gap, pc))
			return table;
	}
	return NULL;
}

static struct rule compile(const struct table *table, uint64_t pc)
{
	struct table_memory memory = { table->start, table->end, { 1, 1 } };
	struct frame_entry entry;
	struct rule rule = { .kind = RULE_NONE };
	if (pc - (uint64_t)arch_returns < (uint64_t)ARCH_RETURN_COUNT * ARCH_RETURN_SIZE)
		rule.kind = RULE_RETURN_STUB;
	else if (eh_frame_find(&memory, table->header, pc, &entry))
		rule = rule_compile(&entry, pc);
	rule.ours = table->ours;
	return rule;
}

// Returns false if the table may be going away.
static bool try_to_compile(uint64_t pc, struct rule *ret)
{
	agent->unwinding.readers++;
	bool is_unloading = agent->unwinding.unloader;
	struct table *table = table_holding(pc);
	bool may_read = !is_unloading || !table || table->stays;
	if (may_read) {
		*(table ? &table->has_cached : &has_cached_strays) = true;
		if (table)
			*ret = compile(table, pc);
		remember(pc, *ret);
	}
	agent->unwinding.readers--;
	return may_read;
}

struct rule rules_find_slowly(uint64_t pc)
{
	struct rule rule = { .kind = RULE_NONE };
	if (pc >> ADDRESS_BITS)
		return rule;
	FOR_EACH (way, rule_set_of(pc), RULE_WAYS) {
		uint64_t entry = atomic_load_explicit(way, memory_order_relaxed);
		if (rule_entry_is_for(entry, pc))
			return (union rule_bits){ .bits = (uint32_t)entry }.rule;
	}
	// A handler that never returned would leave us counted as a reader.
	uint64_t mask = sys_set_signal_mask(UINT64_MAX);
	if (!try_to_compile(pc, &rule)) {
		uint32_t unloader = agent->unwinding.unloader;
		if (unloader && unloader != (uint32_t)sys_gettid()) {
			agent->unwinding.has_waiters = true;
			sys_futex_wait(&agent->unwinding.unloader, unloader, UNLOADING_WAIT_NS);
		}
		try_to_compile(pc, &rule);
	}
	sys_set_signal_mask(mask);
	return rule;
}

void rules_add_library(const struct elf_segments *segments, bool ours, bool stays)
{
	size_t index = 0;
	while (index < table_count && tables[index].end)
		index++;
	if (index == MAX_TABLES)
		return;
	struct table *table = &tables[index];
	const Elf64_Phdr *header = elf_segment_find(segments, PT_GNU_EH_FRAME);
	uint64_t end;
	elf_segments_span(segments, &table->start, &end);
	table->header = header ? segments->bias + header->p_vaddr : 0;
	table->gap = elf_segments_gap(segments);
	table->ours = ours;
	table->stays = stays;
	table->has_cached = false;
	table->end = end;
	table_count = GREATER(table_count, index + 1);
	if (has_cached_strays)
		forget_rules(table->start, end);
}

void rules_remove_library(uint64_t address)
{
	struct table *table = table_holding(address);
	if (!table)
		return;
	uint64_t end = atomic_exchange(&table->end, 0);
	if (table->has_cached)
		forget_rules(table->start, end);
}

void rules_remove_all(void)
{
	rules_begin_unloading();
	bool has_cached = atomic_exchange(&has_cached_strays, false);
	FOR_EACH (table, tables, table_count)
		has_cached |= table->has_cached;
	table_count = 0;
	if (has_cached)
		forget_rules(0, UINT64_MAX);
	rules_end_unloading();
}

void rules_begin_unloading(void)
{
	agent->unwinding.unloader = (uint32_t)sys_gettid();
	// A reader blocks nowhere, so only a debugger can make it take this long.
	for (int64_t waited_ns = 0; agent->unwinding.readers && waited_ns < READERS_WAIT_NS;
	     waited_ns += READERS_POLL_NS)
		sys_sleep_ns(READERS_POLL_NS);
}

void rules_end_unloading(void)
{
	agent->unwinding.unloader = 0;
	if (atomic_exchange(&agent->unwinding.has_waiters, false))
		sys_futex_wake(&agent->unwinding.unloader, INT32_MAX);
}
