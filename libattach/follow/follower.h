// LATT_FOLLOW: one stream of an attachment, and of those in its children and later programs.
#pragma once

#include "libattach/base/error.h"

// As latt_attach(), with options that have been read.
struct latt_error *follower_attach(struct latt_process *process, const char *const *tools,
				   size_t tool_count, const struct latt_opts *opts,
				   struct latt_attachment **ret);
