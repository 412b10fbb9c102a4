// One watch's programs and maps, in the hands of whoever has the privilege: the watcher, or a
// broker. All of it goes when our descriptors close.
#pragma once

#include "bpf/watch.h"
#include "libattach/base/closer.h"
#include "libattach/base/error.h"

enum loader_program {
	PROGRAM_MULTI,
	PROGRAM_UPROBE,
	PROGRAM_BREAKPOINT,
	PROGRAM_COUNT,
};

struct programs {
	struct bpf_object *object;
	struct bpf_object *later[PROGRAM_COUNT]; // For those that `object` was loaded without.
	struct descriptors tracepoints;
	bool has_multi, guarded;
	int layouts, states, grants, ring, control;
};

// Whether this thread has the capabilities.
bool programs_are_permitted(void);

// Loads the programs, and attaches those for threads and processes. An error names the right or
// feature that is missing. It must be deinitialised even so; zeros may be too.
// `likely` is the loader's program to load at once, or PROGRAM_COUNT for the best uprobe's.
struct latt_error *programs_init(struct programs *programs, enum loader_program likely,
				 struct watch_settings settings);
void programs_deinit(struct programs *programs);

// Its descriptor, which stays theirs; or -1 with errno set. Each takes the verifier some
// milliseconds, so it is loaded only when it is needed.
int programs_for_loader(struct programs *programs, enum loader_program which);

// What can be done with the table of watched processes.
enum table_op {
	TABLE_ADD,   // With a layout. Fails with EEXIST if the process is watched already.
	TABLE_RENEW, // Has a broker check our rights again. Without one there is nothing to do.
	TABLE_REMOVE,
	TABLE_SET_LAYOUT,
	TABLE_READ_LAYOUT,
	TABLE_READ_STATE,
	TABLE_NEXT, // The process after this one, or after 0 the first.
};

union table_value {
	struct watch_layout layout;
	struct watch_state state;
	pid_t next;
};

// Returns 0 or an errno value.
int programs_use_table(const struct programs *programs, enum table_op op, pid_t pid,
		       union table_value *value);
