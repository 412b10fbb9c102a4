// Symbols as every verb shows them: demangled, with parameters but without Rust's hashes. One that
// cannot be demangled stays as it is. For other forms, call latt_demangle().
#pragma once

#include <lateattach/demangle.h>

#include "libattach/base/pool.h"

// A copy in the pool. Returns NULL for NULL, and when the pool fails.
const char *readable_name(struct pool *pool, const char *symbol);

// A message of the loader's, with the symbol that it complains of demangled. Free it.
char *readable_message(const char *message);

// For a message of ours. It lasts until the end of the enclosing block, and a long name is cut.
#define READABLE(symbol) latt_demangle(symbol, (char[512]){ 0 }, 512, LATT_DEMANGLE_NO_HASHES)
