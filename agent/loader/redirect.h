// Opening one library in place of another. Apart from the tools' call, this needs the loader's
// lock.
#pragma once

#include "agent/tools/tools.h"

int redirect_add(struct latt_tool *handle, const char *from, const char *to, unsigned flags);
// What to open when the program asks for `name`. It stays valid as long as `name` does.
const char *redirect_apply(const char *name);
void redirect_undo(const struct tool *tool);
