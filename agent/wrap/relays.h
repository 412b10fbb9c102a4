// For a typed wrapper that is in several chains: a name with two versions, a library in two
// namespaces, or callers that other wraps tell apart. Its variable for the next function then leads
// to a relay, which looks up by which link the thread came in.
#pragma once

#include "agent/wrap/chains.h"

// These need the loader's lock. A variable that has had a relay always will: a thread that came in
// by any link may yet read it.
bool relays_exist(void *_Atomic *variable);
// The relay for that link's wrapper, or NULL. A thread that came in by no link goes on by this one.
void *relays_get(struct link *link);
void relays_forget(const struct link *link);

// The closure's handler for such a link.
void *relays_enter(void *link, struct call_frame *frame);
