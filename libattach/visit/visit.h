// A visit: one engine's turn to ask things of our thread in a target. If the engine dies, that
// thread undoes what was left half done.
#pragma once

#include "libattach/seccomp/seccomp.h"
#include "libattach/threads/calibrate.h"
#include "libattach/visit/line.h"
#include "libattach/visit/presence.h"

enum visit_purpose {
	VISIT_TO_LOAD,
	VISIT_TO_ATTACH,
	VISIT_TO_DETACH,
	VISIT_TO_EXAMINE, // As to load, but it needs no turn and never begins.
};

struct visit {
	struct latt_process *process;
	struct latt_opts opts;
	int turn; // Locked while it is ours.
	struct loader loader;
	enum thread_source thread_source;
	struct presence presence;
	struct seccomp_check seccomp;
	struct line line;
	bool open;     // The thread listens to us.
	bool in_agent; // It is the agent's control thread, not a bare helper.
	int64_t hold_ns;
};

// Waits for its turn and reads the process, but leaves it untouched. It must be deinitialised even
// if this fails.
struct latt_error *visit_init(struct visit *visit, struct latt_process *process,
			      const struct latt_opts *opts, enum visit_purpose purpose);
// Ends the visit, and waits for the thread to go unless tools need it.
void visit_deinit(struct visit *visit);

// Returns `error`, which may be NULL, unless the program has gone. What failed then only followed
// from that, so it returns an error that says so instead.
struct latt_error *visit_find_cause(const struct visit *visit, struct latt_error *error);

// Finds our thread, or starts one. Afterwards the loader's libraries have been read again.
struct latt_error *visit_begin(struct visit *visit);

// Reads the loader's libraries, and what of ours is there, again.
struct latt_error *visit_read_again(struct visit *visit);

// What the agent must be told of its process.
void visit_describe(const struct visit *visit, struct agent_setup *ret);

// Begins with the agent's control thread. `*outcome_ret` is LINE_GONE if there is none.
struct latt_error *visit_greet_agent(struct visit *visit, enum line_outcome *outcome_ret);

// A whole visit, which returns once the tools that have been started have had their replay.
struct latt_error *visit_await_replay(struct latt_process *process, uint32_t timeout_ms);

// Makes the helper the control thread of the agent, which must have been loaded.
struct latt_error *visit_enter_agent(struct visit *visit);

// The reply is in `visit->line.reply`. This fails only if there is none.
struct latt_error *visit_try(struct visit *visit, const struct line_request *request);
// This also fails if the reply is a failure.
struct latt_error *visit_ask(struct visit *visit, const struct line_request *request);

// Whether the target has the /proc through which it loads a memfd.
struct latt_error *visit_check_proc(struct visit *visit, bool *ret);

// Opens the memfd that the last reply names.
struct latt_error *visit_open_memfd(const struct visit *visit, int *ret);
