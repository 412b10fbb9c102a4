// What latt_attach() finds out before it touches a process.
#pragma once

#include "libattach/attachment/tool_spec.h"
#include "libattach/visit/visit.h"

// Checks that the tools can run there, and plans their way in; the agent's too, unless it is in.
struct latt_error *attach_plan(const struct visit *visit, struct tool_spec *tools, size_t count,
			       struct plan *agent);
