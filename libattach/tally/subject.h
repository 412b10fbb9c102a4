// What each tool that counts by stack measures, and how it is started.
#pragma once

#include "libattach/tally/ledger.h"
#include "proto/descriptor.h"

struct subject {
	const char *tool;
	enum ledger_labels labels;
	size_t shown;
	const char *types[LEDGER_MAX_TYPES][2]; // Name and unit.
};

struct subject_tool {
	char text[TOOL_NAME_SIZE + TOOL_OPTIONS_SIZE];
};

// Checks the options, and gives the tool as latt_attach() takes it.
struct latt_error *subject_choose(const struct latt_tally_opts *opts, const struct subject **ret,
				  struct subject_tool *tool_ret);
