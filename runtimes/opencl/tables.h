// The drivers' dispatch tables. A program that took its functions from dlsym() before we came has
// no GOT to catch them in, but each of its calls still passes through one of these.
#pragma once

#include "runtimes/opencl/opencl.h"

// Fills in opencl_call. Returns NULL, or why the loader will not do.
const char *opencl_tables_prepare(const struct runtime *runtime);
// With no lock. Returns false if it should be tried again.
bool opencl_tables_divert(const struct runtime *runtime);
// With the loader's lock.
void opencl_tables_restore(void);
