// A tool as the user names it: "NAME" or "PATH", and then perhaps ":key=value,key=value".
#pragma once

#include "libattach/delivery/plan.h"
#include "proto/descriptor.h"

struct tool_spec {
	char name[TOOL_NAME_SIZE];
	char *location; // What came before the options.
	const char *options;
	bool isolated; // The caller may set this before the plan is made.
	struct plan plan;
};

// `text` must outlive the result. That must be deinitialised even if this fails; zeros may be too.
struct latt_error *tool_spec_init(struct tool_spec *spec, const char *text);
void tool_spec_deinit(struct tool_spec *spec);

// Finds the tool's file, and checks that it is a tool which can load into that process.
struct latt_error *tool_spec_plan(struct tool_spec *spec, const struct loader *loader);
