// Each of these is given what follows its scheme's prefix, and says whether that was well formed.
#pragma once

#include <lateattach/demangle.h>

#include "demangle/text.h"

bool demangle_rust_legacy(struct cursor symbol, unsigned flags, struct name_text *name);
bool demangle_rust_v0(struct cursor symbol, unsigned flags, struct name_text *name);
bool demangle_itanium(struct cursor symbol, unsigned flags, struct name_text *name);
