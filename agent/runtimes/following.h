// Putting in an adapter's wraps while some tool subscribes to its events, and taking them out.
#pragma once

#include "agent/runtimes/adapter.h"

// Whether the kind is an adapter's.
bool following_serves(enum latt_event_kind kind);
// After such a subscription has come or gone. It needs the loader's lock and not ours.
void following_update(void);
// It needs either lock.
bool following_is_on(const struct runtime_adapter *adapter);
