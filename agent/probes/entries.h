// Functions built with -fpatchable-function-entry. Each that a wrap asks for gets a chain like an
// imported function's, and a jump to its head. This needs the loader's lock.
#pragma once

#include "agent/loader/libraries.h"
#include "agent/wrap/wraps.h"

// For a wrap that has just been added.
void entries_hook(const struct wrap *wrap);
// For a library that has just been relocated.
void entries_offer(const struct library *library);
// Restores those that no wrap asks for any more.
void entries_release(void);
