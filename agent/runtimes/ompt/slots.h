// OMPT gives its one tool a word for each thread, region and task. We keep there the handle of a
// block with a word for each tool. All of this is async-signal-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OMPT_MAX_TOOLS 7

typedef uint64_t ompt_data; // ompt_data_t

// Returns false if there is no memory.
bool ompt_slots_init(void);
// The tool's word, which is 0 at first. NULL for NULL.
ompt_data *ompt_slot(ompt_data *shared, size_t tool);
// The runtime may still name the thing for a moment, so its words stay as they are for a while.
void ompt_slots_release(const ompt_data *shared);
