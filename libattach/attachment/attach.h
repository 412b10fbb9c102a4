// Bringing the agent and tools into one program, and starting them.
#pragma once

#include "libattach/attachment/tool_spec.h"
#include "libattach/visit/visit.h"

// As latt_attach(), with options that have been read. With LATT_FOLLOW, the caller must attend to
// the board.
struct latt_error *attach_to_one(struct latt_process *process, const char *const *tools,
				 size_t tool_count, const struct latt_opts *opts,
				 struct latt_attachment **ret);

// Its first part, which only reads: checks that the tools can run there, and plans their way in;
// the agent's too, unless it is in.
struct latt_error *attach_plan(const struct visit *visit, struct tool_spec *tools, size_t count,
			       struct plan *agent);
