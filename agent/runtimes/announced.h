// The adapter for every runtime that announces itself through <lateattach/announce.h>.
#pragma once

#include "agent/runtimes/adapter.h"

extern const struct runtime_adapter announced_adapter;

// With the agent's lock, just before tools get the thread's exit.
void announced_thread_ends(const struct latt_event *exit);
