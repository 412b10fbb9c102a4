// What the tools that count by stack share. This defines latt_tool_init() and latt_tool_fini(), and
// each such tool defines `tally_kind`.
//
// The first run of a tool in a process owns the counters. Later ones only read them.
//
//   limit=BYTES   of memory in the process
//   report_ms=N   send what has changed that often; with 0, the default, only at the end
//   every_ms=N    take a snapshot that often
//   snapshot      take one now, of a run that is there already
#pragma once

#include "tools/tally/table.h"

struct tally_kind {
	const char *types[TABLE_COUNTERS]; // The names of the values.
	// Reads the tool's own options, and hooks. On failure it has logged why.
	int (*start)(struct latt_tool *tool);

	// The rest may be NULL.
	// For a later run: fails if its options ask for something else than the first's.
	int (*join)(struct latt_tool *tool);
	// Returns false if a thread may still be using the table.
	bool (*stop)(void);
	void (*release)(void);
	// Turns a copy of the counters into the values of `types`.
	void (*derive)(struct entry *entry, bool is_snapshot, int64_t *values);
	// Adds up to 8 fields to a report, and returns how many.
	size_t (*describe)(struct latt_field *fields);
};

extern const struct tally_kind tally_kind;

extern struct tally {
	struct latt_tool *_Atomic tool;	      // The owner.
	_Atomic bool is_counting;	      // From when the libraries are known, to the end.
	_Alignas(64) _Atomic int64_t dropped; // Operations that were not counted in full.
} tally;

// Takes a guard over something of the tool's own. Returns false, without it, if nothing is to be
// counted now.
static inline bool tally_enter(struct guard *guard)
{
	if (!guard_enter(guard)) {
		tally.dropped++;
		return false;
	}
	if (tally.is_counting)
		return true;
	guard_leave(guard);
	return false;
}

// Leaves `*value` alone if it was not given. Returns false, having logged why, if it is no number
// between those bounds.
bool tally_option(struct latt_tool *tool, const char *key, int64_t least, int64_t most,
		  int64_t *value);
// Logs the error, if there is one, and returns it.
int tally_explain(struct latt_tool *tool, int error);

// For a thread of the program. Returns whether the control thread took it in time.
bool tally_snapshot(void);
