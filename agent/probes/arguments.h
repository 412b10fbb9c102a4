// The arguments of an SDT probe point.
#pragma once

#include <lateattach/tool.h>

#include "agent/probes/library_file.h"
#include "arch/probes.h"

struct arguments {
	size_t count;
	struct operand each[LATT_MAX_PROBE_ARGUMENTS];
};

// From a note's text, such as "8@%rdi -4@8(%rsp)". Symbols are sought in `file`.
void arguments_parse(const char *text, const struct library_file *file, struct arguments *ret);
// Async-signal-safe.
void arguments_read(const struct arguments *arguments, const struct probe_frame *frame,
		    struct latt_probe_info *ret);
