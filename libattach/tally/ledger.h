// What a tool that counts by stack has sent from one process, with its frames named. The records
// are those of tools/tally/report.c, and untrusted.
#pragma once

#include "libattach/profile/images.h"
#include "libattach/profile/perf_map.h"

#define LEDGER_MAX_TYPES 6

// What a tool's labels are.
enum ledger_labels {
	LABELS_OF_BLOCKS, // The kind of allocation. The others become the innermost frame.
	LABELS_OF_FILES,
	LABELS_OF_LOCKS,
	LABELS_OF_FUNCTIONS,
};

struct ledger {
	struct images *images; // Frames go into its profile.
	enum ledger_labels labels;
	const char *chosen; // Of frames that have no label, only these functions count.
	pid_t pid;
	struct latt_process *process; // NULL if it had gone.
	struct perf_map jit;
	size_t library_count, row_count;
	struct ledger_library *libraries;
	struct ledger_row *rows; // By id.
	struct intern functions; // Those that have come as labels,
	size_t home_count;
	const char **homes; // and the library of each, or NULL.
	struct pool pool;
};

// `ledger` has the first four members set, and zeros for the rest.
void ledger_init(struct ledger *ledger);
void ledger_deinit(struct ledger *ledger);

// It ignores what it does not know.
void ledger_take(struct ledger *ledger, const struct latt_event *record);

// Adds to the images' profile: all values, or else their change since the last such call.
void ledger_write(struct ledger *ledger, bool only_change);
int64_t ledger_total(const struct ledger *ledger, size_t type);

// These give LATT_UNKNOWN and NULL if the record has no such field.
int64_t record_number(const struct latt_event *record, const char *name);
const char *record_text(const struct latt_event *record, const char *name);
