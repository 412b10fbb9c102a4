// One run of latt_doctor(). Each check calls what the verbs call, and passes on their errors.
#pragma once

#include "libattach/base/pool.h"
#include "libattach/visit/visit.h"

#define MAX_CHECKS 24

// As bits.
enum {
	VERB_INSPECT = 1 << 0,
	VERB_STACKS = 1 << 1,
	VERB_WATCH = 1 << 2,
	VERB_ATTACH = 1 << 3,
	VERB_LOAD = 1 << 4,
	VERB_PRINT = 1 << 5,
	VERB_PROFILE = 1 << 6,
	VERB_RUN = 1 << 7, // Last, since only a typical process says anything about it.
	VERBS_WITH_TOOLS = VERB_ATTACH | VERB_RUN,
	VERBS_THAT_ENTER = VERBS_WITH_TOOLS | VERB_LOAD,
	ALL_VERBS = 2 * VERB_RUN - 1,
};

// The verbs that a fault stops, and those that it only weakens.
struct effect {
	unsigned int breaks, limits;
};

struct finding {
	struct latt_check check;
	struct effect effect;
};

struct examination {
	struct pool *pool;
	struct latt_opts opts;
	struct latt_process *process;
	bool typical;
	struct visit visit;
	bool has_glibc; // And so `visit` is whole.
	bool is_traced;
	size_t count;
	struct finding *findings;
};

PRINTF_LIKE(3)
void examination_pass(struct examination *examination, const char *name, const char *format, ...);
// Notes the error as a check's result, and destroys it. Returns false, doing nothing, for NULL.
bool examination_fail(struct examination *examination, const char *name, struct latt_error *error,
		      struct effect effect);

// What attach and load need. It comes first, and reads the process for the others.
void examine_entering(struct examination *examination);
// Perf events and BPF.
void examine_kernel(struct examination *examination);
void examine_debug_information(struct examination *examination);
