// Hooks on the calls that initialise and finalise a runtime.
#pragma once

#include "agent/runtimes/adapter.h"

// Puts in or takes out a place's hooks, as its state demands. Needs the loader's lock and not ours.
void init_calls_update(struct runtime *runtime);
