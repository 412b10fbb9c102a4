// Telling tools about bindings, and making the changes that they ask for. Wrappers lie on top of
// those. Apart from the tools' own calls, this needs the loader's lock.
#pragma once

#include "agent/loader/libraries.h"
#include "agent/tools/tools.h"

int bindings_subscribe(struct latt_tool *handle, latt_binding_hook *hook, void *context);
int bindings_rebind(struct latt_tool *handle, const char *symbol, const char *libraries,
		    void *address, void *old_ret);

// Safe without the lock.
bool bindings_are_wanted(void);
// To every tool's hook.
void bindings_offer(struct library *library);
// The same for a result of dlsym(). The last answer is left in `binding`.
void bindings_offer_result(struct latt_binding_info *binding);

void bindings_undo(struct tool *tool);
// For a library that has gone.
void bindings_forget(const struct library *library);
