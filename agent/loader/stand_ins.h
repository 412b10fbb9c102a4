// Bracketing constructors and destructors, for which the loader has no hook. It finds them through
// the table of dynamic entries in each link map, so we put entries of our own there.
//
// Up to glibc 2.40 this is also the first moment at which a new library is relocated: the loader's
// last call for debuggers comes before that. All of this needs the loader's lock.
#pragma once

#include "agent/loader/libraries.h"

// With our lock too.
void stand_ins_await_constructors(struct library *library);
// The library must be relocated.
void stand_ins_await_destructors(struct library *library);
// For all libraries, from now on. It takes the lock itself, and returns 0 or -errno.
int stand_ins_follow_destructors(void);
// latt_stay_for_destructors(). Likewise.
int stand_ins_stay(struct latt_tool *handle, bool stays);

void stand_ins_remove(struct library *library);
// For a library that has gone.
void stand_ins_forget(struct library *library);
